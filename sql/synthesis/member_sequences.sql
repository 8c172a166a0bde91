-- One row an event of the members whose order is measured, in a category that has a pool.
-- Events of the same moment come in a scrambled order, since that of item keys may follow their categories.
select
    some_events.user_key,
    some_events.period,
    some_events.item_key,
    item_categories.category_id,
    some_events.signal,
    some_events.time_us // 1000000 as second
from some_events
inner join item_categories on some_events.item_key = item_categories.item_key
semi join item_pools on item_categories.category_id = item_pools.category_id and some_events.period = item_pools.period
where some_events.user_key in (select sequenced.user_key from sequenced)
order by
    some_events.user_key,
    some_events.time_us,
    some_events.item_key::bigint * 2654435761 % 4294967296,
    some_events.signal
