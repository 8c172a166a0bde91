-- One row an event of the given users. Its second counts from the midnight that opens its window.
select
    window_events.user_row * 2 + window_events.period as window_number,
    window_events.item_key,
    window_events.time_us // 1000000
    - if(window_events.period = 0, users.start_us, users.cutoff_us) // 86400000000 * 86400 as second
from window_events
inner join users on window_events.user_key = users.user_key
