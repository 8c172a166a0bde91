-- One row a user of the audits' sample, in a keyed random order. Each panel gives participants, and light users,
-- who have too few events for a cohort but count towards the items.
-- The key's low digits are independent of the high ones, which chose the panel.
with candidates as not materialized (
    select
        panels.user_key,
        panels.panel,
        participants.user_key is null as is_light,
        coalesce(participants.segment, '') as segment
    from panels
    left join participants on panels.user_key = participants.user_key
    -- Eligible users who were not profiled, since the log has more than enough, are not light.
    where panels.user_key % $sample_range < $profiled_below or not panels.is_eligible
),

-- This finds each group's first users without sorting all of them, which would hold a row for each in memory.
first_users as (
    select unnest(min_by(user_key, (user_key % $sample_range, user_key), $size)) as user_key
    from candidates
    group by panel, is_light
),

ranked as (
    select
        candidates.*,
        row_number() over (
            partition by candidates.panel, candidates.is_light
            order by candidates.user_key % $sample_range, candidates.user_key
        ) as sample_rank
    from candidates
    semi join first_users on candidates.user_key = first_users.user_key
)

select
    (row_number() over (order by sample_rank, user_key) - 1)::integer as user_row,
    user_key,
    panel,
    is_light,
    segment
from ranked
