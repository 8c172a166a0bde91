-- One row a label to review, the most doubtful first, and then one row a correction that is in force.
with doubts as (
    select
        items.item_id,
        items.item_text,
        item_categories.is_sure,
        label_support.support,
        labelled.category_name as labelled_as,
        rival.category_name as rival_name
    from label_support
    inner join items on label_support.item_key = items.item_key
    inner join item_categories on label_support.item_key = item_categories.item_key
    inner join categories as labelled on item_categories.category_id = labelled.category_id
    left join categories as rival on label_support.rival_id = rival.category_id
    qualify
        row_number() over (partition by item_categories.is_sure order by label_support.support, items.item_id)
        <= if(item_categories.is_sure, least($most_sure, ceil(count(*) over () / 5)), $most_unsure)  -- noqa: RF02
),

listed as (
    select
        item_id,
        item_text,
        support,
        labelled_as,
        rival_name,
        if(is_sure, labelled_as, null) as category,
        if(is_sure, 'in use', 'left out: its text says otherwise') as status
    from doubts
    union all by name
    select
        items.item_id,
        items.item_text,
        corrections.category,
        'corrected earlier' as status
    from corrections
    inner join items on corrections.item_key = items.item_key
)

select
    item_id,
    category,
    left(item_text, $characters) as text,  -- noqa: RF04
    labelled_as,
    rival_name as might_be,
    status
from listed
order by support asc nulls last, item_id asc
