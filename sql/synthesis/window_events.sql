-- One row an event of the given users that lies in their window (period 0) or in the next one (period 1).
select
    events.user_key,
    users.user_row,
    events.item_key,
    events.time_us,
    events.signal,
    (events.time_us >= users.cutoff_us)::tinyint as period
from events
inner join users on events.user_key = users.user_key
where events.time_us - users.start_us between 0 and users.end_us - users.start_us - 1
