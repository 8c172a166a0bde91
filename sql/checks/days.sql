-- One row a day of this shard, in days since 1970, for a team's own suite.
select
    case when $has_times then floor(time_us / $day_us) end::bigint as day,
    count(*) as events,
    count(distinct user_key) as users,
    count(*) filter (where signal = 0) as explicit_positive,
    count(*) filter (where signal = 1) as implicit_positive,
    count(*) filter (where signal = 2) as implicit_negative,
    count(*) filter (where signal = 3) as explicit_negative
from events
group by all
