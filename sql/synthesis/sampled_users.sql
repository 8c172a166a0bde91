-- One row a user of the audits' sample, in a keyed random order. Each panel gives participants, and light users,
-- who have too few events for a cohort but count towards the items.
with ranked as (
    select
        panels.user_key,
        panels.panel,
        participants.user_key is null as is_light,
        coalesce(participants.segment, '') as segment,
        -- The key's low digits are independent of the high ones, which chose the panel.
        row_number() over (
            partition by panels.panel, participants.user_key is null
            order by panels.user_key % 1000000007, panels.user_key
        ) as sample_rank
    from panels
    left join participants on panels.user_key = participants.user_key
    -- Eligible users who were not profiled, since the log has more than enough, are not light.
    where panels.user_key % 1000000007 < $profiled_below or not panels.is_eligible
)

select
    (row_number() over (order by sample_rank, user_key) - 1)::integer as user_row,
    user_key,
    panel,
    is_light,
    segment
from ranked
where sample_rank <= $size
