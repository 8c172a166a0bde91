-- One row a value that a user has for an item. `place` numbers the parts of its text, and then its three labels.
-- `users` have not opted out. The control's rows are left without a user, so that they name an item and no more.
with viewers as (
    select
        user_id,
        user_key($user_secret, user_id) >= $first_key_after_control as is_counted
    from users
),

viewed as (
    select
        item_rows.item_id,
        item_rows.is_private and viewers.is_counted as is_private,
        if(viewers.is_counted, item_rows.user_id, null) as user_id,
        len(item_rows.parts) as part_count,
        item_rows.parts || [item_rows.source_category, item_rows.source_parent, item_rows.domain] as cells
    from item_rows
    inner join viewers on item_rows.user_id = viewers.user_id
    where item_rows.item_id is not null
)

select distinct
    item_id,
    is_private,
    user_id,
    part_count,
    generate_subscripts(cells, 1) as place,
    unnest(cells) as value
from viewed
