-- One row a drawn event of one split and period, in the order in which it is published.
select
    drawn_events.history_id,
    item_rows.item_row,
    drawn_events.signal,
    drawn_events.second * 1000 as time_ms
from drawn_events
inner join splits on drawn_events.history_id = splits.history_id
inner join item_rows on drawn_events.item_key = item_rows.item_key
where splits.split = $split and drawn_events.period = $period
order by drawn_events.history_id, drawn_events.position
