-- One row an event of a log with no times. In place of a time it gets its place among its user's rows.
with first_rows as (
    select
        user_number,
        item_key,
        min(time_us) as row_place
    from numbered
    group by user_number, item_key
)

select
    events.user_number,
    events.item_key,
    row_number() over (partition by events.user_number order by first_rows.row_place) as time_us,
    events.signal
from events
inner join first_rows on events.user_number = first_rows.user_number and events.item_key = first_rows.item_key
