-- One row a label of the team's own column, with every item that has it, alone or among others.
with labelled as (
    select
        item_key,
        item_text,
        coalesce(source_parent, '') as parent,
        unnest(coalesce(listed_categories, [source_category])) as label
    from items
    where item_text is not null
)

select
    label,
    parent,
    list(item_text) as texts,
    list(item_key) as item_keys
from labelled
where label is not null
group by label, parent
order by label, parent
