-- One row a history, covering all of its events and its oracle. A missing signal or time counts as -1.
with events as (
    select
        history_events.history_id,
        item_pools.item_key as pooled_item_key,
        coalesce(history_events.signal, -1) as signal,
        coalesce(history_events.second - $first_second - history_events.period * $window_seconds, -1) as second
    from history_events
    left join item_pools on history_events.item_key = item_pools.item_key and history_events.period = item_pools.period
),

totals as (
    select
        history_id,
        count(*) as events,
        count(pooled_item_key) as events_on_releasable_items,
        min(signal) as lowest_signal,
        max(signal) as highest_signal,
        min(second) as first_second_in_window,
        max(second) as last_second_in_window
    from events
    group by history_id
),

stored as (
    select
        history_id,
        string_agg(period || ':' || category_id, ' ' order by period, category_id) as interests
    from oracle
    group by history_id
),

recomputed as (
    select
        history_id,
        string_agg(period || ':' || category_id, ' ' order by period, category_id) as interests
    from recomputed_oracle
    group by history_id
)

select
    histories.history_id,
    coalesce(histories.cohort, -1) as cohort,
    coalesce(totals.events, 0) as events,
    coalesce(totals.events_on_releasable_items, 0) as events_on_releasable_items,
    totals.lowest_signal,
    totals.highest_signal,
    totals.first_second_in_window,
    totals.last_second_in_window,
    coalesce(stored.interests, '') as oracle,
    coalesce(recomputed.interests, '') as oracle_by_the_rule
from histories
full outer join totals on histories.history_id = totals.history_id
full outer join stored on histories.history_id = stored.history_id
left join recomputed on histories.history_id = recomputed.history_id
order by all
