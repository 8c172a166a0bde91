-- One row an item and period that histories may draw.
select
    item_counts.period,
    item_counts.item_key,
    item_counts.weight,
    item_categories.category_id,
    items.item_id,
    items.item_text,
    items.domain
from item_counts
inner join items on item_counts.item_key = items.item_key
inner join item_categories on item_counts.item_key = item_categories.item_key
where
    item_counts.is_drawable
    and item_categories.is_sure
    and not list_contains($excluded_categories::bigint[], item_categories.category_id)
order by item_counts.period, item_categories.category_id, item_counts.item_key
