-- One row an event of the given users, up to a limit for each. The limit thins a bot evenly over its window.
select
    user_key,
    period,
    item_key,
    time_us,
    signal
from window_events
qualify
    row_number() over (
        partition by user_key, period order by (time_us // 1000 + item_key) % 100003, time_us, item_key
    ) <= $max_events
