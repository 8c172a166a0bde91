-- One row a published category. A parent is named for its children, so it goes when one of them is excluded.
with excluded as (
    select
        category_id,
        parent_name
    from categories
    where list_contains($excluded_categories::bigint[], category_id)
)

select
    categories.category_id,
    categories.category_name,
    case
        when categories.parent_name in (select excluded.parent_name from excluded) then ''
        else categories.parent_name
    end as parent_name,
    categories.keywords
from categories
where
    categories.category_id not in (select excluded.category_id from excluded)
    and categories.category_id != 0
order by categories.category_id
