-- One row that covers every item, and every item that may be released.
with catalogue as (
    select
        count(*) as items,
        count(*) - count(distinct item_id) as repeated_or_missing_ids,
        count(*) - count(distinct item_key) as repeated_or_missing_keys
    from items
),

pools as (
    select
        count(*) as pool_items,
        count(*) - count(distinct object_id) as repeated_or_missing_object_ids,
        count(*) filter (where coalesce(trim(object_text), '') = '') as pool_items_without_text,
        count(*) filter (where regexp_matches(object_text, $contact_pattern)) as pool_items_with_contact_details
    from pool_items
),

audiences as (
    select
        count(*) filter (where not coalesce(item_counts.is_common, false)) as pool_items_below_threshold,
        count(excluded_items.item_key) as excluded_pool_items,
        count(*) filter (where not coalesce(item_categories.is_sure, false)) as pool_items_without_sure_label
    from item_pools
    left join item_categories on item_pools.item_key = item_categories.item_key
    left join item_counts on item_pools.item_key = item_counts.item_key
    left join excluded_items on item_pools.item_key = excluded_items.item_key
)

select
    catalogue.*,
    pools.*,
    audiences.*
from catalogue
cross join pools
cross join audiences
