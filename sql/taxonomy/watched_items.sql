-- One row an item that somebody watched in a window, or that is common by its noisy count alone.
-- `viewers` is that noisy count, in a unit of its own, and only puts the common items in order.
select
    items.item_key,
    items.item_text,
    items.source_category,
    items.source_parent,
    items.listed_categories,
    item_counts.weight as viewers,
    item_counts.is_common
from items
inner join item_counts on items.item_key = item_counts.item_key
order by items.item_key
