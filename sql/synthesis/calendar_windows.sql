-- One row a user of this shard, all with the same window. A log with no times lies just after time 0.
select
    user_key,
    $start_us::bigint as start_us,
    count_if(time_us - $start_us between 0 and $length_us - 1)::bigint as events,
    count_if(time_us - $start_us between $length_us and 2 * $length_us - 1)::bigint as next_events
from events
group by user_key
