-- One row a user with an event in the window. The keyed number alone sets the control aside.
select
    user_key,
    shard,
    start_us,
    cutoff_us,
    end_us,
    events,
    next_events,
    if(user_key < $first_key_after_control, 'control', 'member') as panel,
    events >= $min_events and (end_us = cutoff_us or next_events >= $min_events) as is_eligible
from windows
