-- One row a user of this shard, with the start of their own busiest window: the latest, where several tie.
with candidates as (
    select
        user_key,
        time_us as start_us,
        count(*) over (by_time range between current row and $last_us following) as events
    from events
    window by_time as (partition by user_key order by time_us)
)

select
    user_key,
    arg_max(start_us, (events, start_us)) as start_us
from candidates
group by user_key
