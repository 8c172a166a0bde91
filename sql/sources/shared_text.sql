-- One row: the views with text of items that have enough viewers, and how many of them have a text that is shared.
with texts as (
    select
        item_id,
        user_id,
        count(distinct user_id) over (partition by item_id) as viewers,
        count(distinct user_id) over (partition by item_id, place, value) as sharers
    from counted_values
    where place <= part_count and user_id is not null and value is not null
),

views as (
    select max(sharers) as sharers
    from texts
    where viewers >= $min_viewers
    group by item_id, user_id
)

select
    count(*) as views,
    count(*) filter (where sharers >= $min_viewers) as with_shared_text
from views
