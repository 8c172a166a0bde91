-- One row an item that may be released.
with pooled as (
    select distinct item_key from item_pools
)

select
    pool_items.object_id,
    pool_items.object_text,
    categories.category_name,
    categories.parent_name,
    coalesce(item_categories.is_sure, false) as has_sure_label,
    coalesce(item_counts.is_common, false) as is_clear_of_noise,
    excluded_items.item_key is not null as is_excluded
from pool_items
full outer join pooled on pool_items.item_key = pooled.item_key
left join item_categories on pooled.item_key = item_categories.item_key
left join item_counts on pooled.item_key = item_counts.item_key
left join excluded_items on pooled.item_key = excluded_items.item_key
left join categories on item_categories.category_id = categories.category_id
order by all
