-- One row an item. Of an id's rows the fullest wins, whatever their order. One private row makes it private.
-- `other_labels` has the category and parent of each row that gives it another category.
with fullest as (
    select
        item_id,
        parts,
        source_category,
        source_parent,
        domain,
        list(distinct [source_category, source_parent]) filter (where source_category is not null)
            over (partition by item_id) as labels,
        bool_or(is_private) over (partition by item_id) as is_private
    from item_rows
    where item_id is not null
    qualify row_number() over (
        partition by item_id
        order by
            length(array_to_string(parts, '')) desc nulls last,
            parts asc, source_category asc, source_parent asc, domain asc
    ) = 1
)

select
    (row_number() over (order by item_id) - 1)::integer as item_key,
    item_id,
    parts,
    source_category,
    source_parent,
    domain,
    is_private,
    list_sort([label for label in labels if label[1] is distinct from source_category]) as other_labels
from fullest
order by item_id
