-- One row a sampled event of a real user. Its category is 0 where that has no pool in the event's period.
with pooled as (
    select distinct
        period,
        category_id
    from item_pools
)

select
    sampled_users.user_row as owner,
    sampled_events.period,
    sampled_events.item_key,
    coalesce(pooled.category_id, 0) as category_id,
    item_categories.is_sure,
    sampled_events.signal,
    sampled_events.time_us // 1000000 as second
from sampled_events
inner join sampled_users on sampled_events.user_key = sampled_users.user_key
inner join item_categories on sampled_events.item_key = item_categories.item_key
left join pooled on sampled_events.period = pooled.period and item_categories.category_id = pooled.category_id
order by
    owner,
    sampled_events.time_us,
    sampled_events.item_key::bigint * 2654435761 % 4294967296,  -- as in member_sequences
    sampled_events.signal
