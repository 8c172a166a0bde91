-- One row a history, covering all of its events and its oracle.
with event_totals as (
    select
        history_events.history_id,
        count(*) as events,
        count(*) filter (where item_pools.item_key is null) as events_outside_pool,
        count(*) filter (where not coalesce(history_events.signal between 0 and 3, false)) as with_unknown_signal,
        count(*) filter (
            where not coalesce(
                history_events.second - $first_second - history_events.period * $window_seconds
                between 0 and $window_seconds - 1, false
            )
        ) as events_outside_window
    from history_events
    left join item_pools on history_events.item_key = item_pools.item_key and history_events.period = item_pools.period
    group by history_events.history_id
),

oracle_errors as (
    select
        coalesce(oracle.history_id, recomputed_oracle.history_id) as history_id,
        count(*) as errors
    from oracle
    full outer join recomputed_oracle
        on
            oracle.history_id = recomputed_oracle.history_id
            and oracle.period = recomputed_oracle.period
            and oracle.category_id = recomputed_oracle.category_id
    where oracle.history_id is null or recomputed_oracle.history_id is null
    group by all
)

select
    histories.history_id,
    histories.cohort in (select cohorts.cohort from cohorts) as has_cohort,
    coalesce(event_totals.events, 0) - $min_events as events_above_minimum,
    event_totals.events_outside_pool,
    event_totals.with_unknown_signal,
    event_totals.events_outside_window,
    coalesce(oracle_errors.errors, 0) as oracle_errors
from histories
full outer join event_totals on histories.history_id = event_totals.history_id
full outer join oracle_errors on histories.history_id = oracle_errors.history_id
order by all
