-- One row a history, with its split. Where items are held out, it counts its events on items that were not.
with checked_splits as (
    select
        history_id,
        split
    from splits
    where $holds_items_out
),

placed as (
    select
        history_events.history_id,
        count(distinct checked_splits.split = 'test') over (partition by history_events.item_key) > 1 as is_shared
    from history_events
    inner join checked_splits on history_events.history_id = checked_splits.history_id
),

shared as (
    select
        history_id,
        count(*) as events
    from placed
    where is_shared
    group by history_id
)

select
    histories.history_id,
    splits.split,
    coalesce(shared.events, 0) as events_on_shared_items
from histories
full outer join splits on histories.history_id = splits.history_id
left join shared on histories.history_id = shared.history_id
order by all
