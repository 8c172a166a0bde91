-- One row an event of the given users, with its user, period and item in one number.
-- Sorting these counts them faster than grouping by three columns does.
select (user_row * 2 + period) * $items + item_key as cell
from window_events
