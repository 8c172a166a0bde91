-- One row a sampled event of one panel's light users, in the columns of real_side.
select
    sample_rank as rank,
    period,
    item_key,
    category_id,
    is_sure,
    signal,
    0 as second
from light_events
where panel = $panel and list_contains($periods::tinyint[], period)
order by rank, period, item_key, signal
