-- One row a day, with this shard's users on it. Control users have no say in the choice of the window.
with user_days as (
    select distinct
        user_key,
        (time_us // 86400000000)::integer as day_number
    from events
    where user_key >= $first_key_after_control
)

select
    day_number,
    count(*) as users
from user_days
group by day_number
