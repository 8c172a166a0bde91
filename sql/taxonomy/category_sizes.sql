-- One row a category, with the watched items that are in it, and those of them with a sure label.
select
    categories.category_id,
    categories.category_name,
    categories.parent_name,
    count(item_categories.item_key) as items,
    count(*) filter (where item_categories.is_sure) as sure_items
from categories
left join item_categories on categories.category_id = item_categories.category_id
group by categories.category_id, categories.category_name, categories.parent_name
order by categories.category_id
