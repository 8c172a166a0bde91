-- One row an item that somebody watched in a window, or that is common by its noisy count alone.
select
    items.item_key,
    items.item_text,
    items.source_category,
    items.source_parent,
    max(item_counts.viewers) as viewers,
    bool_or(item_counts.is_common) as is_common
from items
inner join item_counts on items.item_key = item_counts.item_key
group by items.item_key, items.item_text, items.source_category, items.source_parent
order by items.item_key
