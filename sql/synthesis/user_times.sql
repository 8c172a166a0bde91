-- One row a user, period, kind and bin, with a count. Days, hours and gaps have bins; items and sessions have only 0.
-- Days count from the midnight that opens the user's window. A gap's bin is the number of its binary digits.
with timed as (
    select
        window_events.user_key,
        window_events.period,
        window_events.item_key,
        window_events.time_us // 1000000
        - if(window_events.period = 0, users.start_us, users.cutoff_us) // 86400000000 * 86400 as second
    from window_events
    inner join users on window_events.user_key = users.user_key
),

spaced as (
    select
        user_key,
        period,
        second // 86400 as day,
        second % 86400 // 3600 as hour,
        second - lag(second) over (partition by user_key, period order by second) as gap
    from timed
),

binned as (
    select
        user_key,
        period,
        day,
        hour,
        case when gap <= $session_break then ceil(log2(gap + 1)) end as gap_bin
    from spaced
)

select
    user_key,
    period,
    case
        when day is not null then 'days'
        when hour is not null then 'hours'
        when gap_bin is not null then 'gaps'
        else 'sessions'
    end as kind,
    coalesce(day, hour, gap_bin, 0)::integer as bin,
    count(*) as count
from binned
group by grouping sets ((user_key, period, day), (user_key, period, hour), (user_key, period, gap_bin))
union all
select
    user_key,
    period,
    'items' as kind,
    0 as bin,
    count(distinct item_key) as count
from timed
group by user_key, period
