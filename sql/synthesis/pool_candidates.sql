-- One row an item and period with a sure label that enough users watched.
-- Only viewers who are in no cohort give it weight.
select
    item_viewers.period,
    item_viewers.item_key,
    item_categories.category_id,
    items.item_id,
    items.item_text,
    items.domain,
    coalesce(sum(outside_views.views), 0)::bigint as outside_views
from item_viewers
inner join items on item_viewers.item_key = items.item_key
inner join item_categories on item_viewers.item_key = item_categories.item_key
left join outside_views
    on item_viewers.item_key = outside_views.item_key and item_viewers.period = outside_views.period
where
    item_viewers.viewers >= $min_viewers
    and item_categories.is_sure
    and not list_contains($excluded_categories::bigint[], item_categories.category_id)
group by all
order by item_viewers.period, item_categories.category_id, item_viewers.item_key
