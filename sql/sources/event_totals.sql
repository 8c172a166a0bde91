-- One row for this shard.
select
    count(distinct user_key) as users,
    list(distinct item_key) as item_keys,
    count(*) filter (where signal = 0) as explicit_positive,
    count(*) filter (where signal = 1) as implicit_positive,
    count(*) filter (where signal = 2) as implicit_negative,
    count(*) filter (where signal = 3) as explicit_negative,
    -- Where a time in seconds lands when it is read as milliseconds. 0 only stands for an unknown time.
    count(*) filter (where time_us between 1 and 31536000000000) as in_1970,
    min(time_us) as first_time_us,
    max(time_us) as last_time_us
from events
