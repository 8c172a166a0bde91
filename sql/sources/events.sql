-- One row an event of this shard. Rows with one user, item and time are one event, with the signal that comes first.
with user_keys as (
    select
        user_id,
        user_key($user_secret, user_id) as user_key
    from split_events
    where drop_reason is null
    group by user_id
)

select
    user_keys.user_key,
    split_events.item_key,
    split_events.time_us,
    -- Signal 3, the explicit negative, comes before 0, 1 and 2.
    ((min((split_events.signal + 1) % 4) + 3) % 4)::tinyint as signal
from split_events
inner join user_keys on split_events.user_id = user_keys.user_id
where split_events.drop_reason is null
group by user_keys.user_key, split_events.item_key, split_events.time_us
