-- One row a panel of this shard, with a checksum of its users' events in the window, whatever their order.
with mixed as (
    select
        user_key >= $first_key_after_control as is_member,
        (
            user_key % 2147483647 * 1103515245
            + time_us % 2147483629 * 1664525
            + (item_key::bigint * 4 + signal) * 69069
        ) % 2147483587 as number
    from window_events
)

select
    is_member,
    count(*) as events,
    sum(number * number)::varchar as checksum
from mixed
group by is_member
