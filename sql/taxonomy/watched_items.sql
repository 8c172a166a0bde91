-- One row an item that somebody watched in the window. It is common when enough users outside the control did.
select
    items.item_key,
    items.item_text,
    items.source_category,
    items.source_parent,
    max(item_viewers.viewers) as viewers,
    max(item_viewers.viewers) >= $min_viewers as is_common
from items
inner join item_viewers on items.item_key = item_viewers.item_key
group by items.item_key, items.item_text, items.source_category, items.source_parent
order by items.item_key
