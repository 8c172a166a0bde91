-- One row an event. Rows with one user, item and time are one event, with the signal that comes first.
select
    user_key,
    item_key,
    time_us,
    -- Signal 3, the explicit negative, comes before 0, 1 and 2.
    ((min((signal + 1) % 4) + 3) % 4)::tinyint as signal
from repeats
group by user_key, item_key, time_us
