-- One row an item of the log. Each of its values is the one that most users have, or null where too few have any.
with counted as (
    select
        item_id,
        part_count,
        place,
        if(count(distinct user_id) >= $min_viewers, value, null) as shared_value,
        count(distinct user_id) as sharers,
        bool_or(is_private) as is_private
    from counted_values
    group by item_id, part_count, place, value
),

commonest as (
    select
        item_id,
        part_count,
        place,
        first(shared_value order by shared_value is null asc, sharers desc, shared_value asc) as value,
        list(shared_value order by shared_value) filter (where shared_value is not null) as shared_values,
        bool_or(is_private) as is_private
    from counted
    group by item_id, part_count, place
),

gathered as (
    select
        item_id,
        list(value order by place) filter (where place <= part_count) as parts,
        max(value) filter (where place = part_count + 1) as source_category,
        max(shared_values) filter (where place = part_count + 1) as categories,
        max(value) filter (where place = part_count + 2) as source_parent,
        max(value) filter (where place = part_count + 3) as domain,
        bool_or(is_private) as is_private
    from commonest
    group by item_id
)

-- Items with text are numbered first, so that an item which only the control saw moves no other's number.
select
    (row_number() over (order by list_count(parts) = 0, item_id) - 1)::integer as item_key,
    item_id,
    parts,
    source_category,
    source_parent,
    domain,
    is_private,
    [[category, source_parent] for category in categories if category != source_category] as other_labels
from gathered
order by item_key
