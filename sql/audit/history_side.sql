-- One row a drawn event, in the columns of real_side. History ids are already in a random order.
select
    substring(history_events.history_id, 2)::integer - 1 as owner,
    history_events.period,
    history_events.item_key::integer as item_key,
    item_categories.category_id,
    item_categories.is_sure,
    history_events.signal,
    history_events.second
from history_events
inner join item_categories on history_events.item_key = item_categories.item_key
where list_contains($periods::tinyint[], history_events.period)
order by owner, history_events.period, history_events.position
