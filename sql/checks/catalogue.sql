-- One row that covers the whole catalogue, which may hold millions of items.
select
    count(*) as items,
    count(distinct item_id) as distinct_ids,
    count(distinct item_key) as distinct_keys
from items
