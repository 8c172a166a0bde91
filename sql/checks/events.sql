-- One row a day and signal, covering all of this shard's events. A missing key counts as -1.
select
    case when $has_times then floor(time_us / $day_us) else 0 end::bigint as day_number,
    signal,
    count(*) as events,
    min(coalesce(user_key, -1)) as lowest_user_key,
    min(coalesce(item_key, -1)) as lowest_item_key,
    max(item_key) as highest_item_key
from events
group by all
