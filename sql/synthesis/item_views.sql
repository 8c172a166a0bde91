-- One row an item and period that the given users of this shard watched, with their summed say in its weight.
-- A user's views, up to three an item and over both periods, are scaled to the length $unit and rounded down.
with by_user as (
    select
        user_key,
        period,
        item_key,
        least(count(*), 3) as views
    from window_events
    group by user_key, period, item_key
),

scaled as (
    select
        period,
        item_key,
        floor($unit * views / sqrt(sum(views * views) over (partition by user_key)))::bigint as say
    from by_user
)

select
    period,
    item_key,
    sum(say)::bigint as say
from scaled
group by period, item_key
