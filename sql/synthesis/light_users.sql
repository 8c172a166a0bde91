-- One row a sampled user who is too light for a cohort or the control's comparisons. Those outside it weight items.
select
    panels.user_key,
    panels.shard,
    panels.start_us,
    panels.cutoff_us,
    panels.end_us,
    panels.panel,
    row_number() over (partition by panels.panel order by panels.user_key % 1000000007, panels.user_key) as sample_rank
from panels
anti join participants on panels.user_key = participants.user_key
qualify sample_rank <= $size
