-- One row an event of the given users in a category that has a pool, with its user, period, category and signal in one
-- number. A slot stands for a period and a category.
select (window_events.user_row * $slots + item_slots.slot) * 4 + window_events.signal as cell
from window_events
inner join item_slots on window_events.item_key * 2 + window_events.period = item_slots.item_and_period
