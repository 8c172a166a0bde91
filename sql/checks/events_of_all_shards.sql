-- One row a day and signal, covering all events. A log with no times has one day, the first of 1970.
select
    strftime(date '1970-01-01' + day_number::integer, '%Y-%m-%d') as date,
    year(date '1970-01-01' + day_number::integer) as year,
    signal,
    sum(events)::bigint as events,
    min(lowest_user_key) >= 0 as all_have_a_user,
    min(lowest_item_key) as lowest_item_key,
    max(highest_item_key) as highest_item_key
from by_shard
group by day_number, signal
order by day_number, signal
