-- One row a sampled event of one panel. A user's rank is their place in a keyed random order.
select
    participants.sample_rank as rank,
    sampled_events.period,
    sampled_events.item_key,
    sampled_events.category_id,
    sampled_events.is_sure,
    sampled_events.signal,
    coalesce(sampled_events.time_us, 0) // 1000000 as second
from sampled_events
inner join participants on sampled_events.user_key = participants.user_key
where participants.panel = $panel and list_contains($periods::tinyint[], sampled_events.period)
order by rank, second, sampled_events.period, sampled_events.item_key, sampled_events.signal
