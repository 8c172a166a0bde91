-- One row an event of the given users, up to a limit for each. The limit thins a bot evenly over its window.
with events_of_users as materialized (
    select
        user_key,
        period,
        item_key,
        time_us,
        signal
    from window_events
),

-- Only these users' events need to be sorted.
heavy_users as (
    select user_key
    from events_of_users
    group by user_key
    having count(*) > $max_events
)

select
    events_of_users.user_key,
    events_of_users.period,
    events_of_users.item_key,
    events_of_users.time_us,
    events_of_users.signal
from events_of_users
anti join heavy_users on events_of_users.user_key = heavy_users.user_key
union all
select
    events_of_users.user_key,
    events_of_users.period,
    events_of_users.item_key,
    events_of_users.time_us,
    events_of_users.signal
from events_of_users
semi join heavy_users on events_of_users.user_key = heavy_users.user_key
qualify
    row_number() over (
        partition by events_of_users.user_key, events_of_users.period
        order by
            (events_of_users.time_us // 1000 + events_of_users.item_key) % 100003,
            events_of_users.time_us,
            events_of_users.item_key
    ) <= $max_events
