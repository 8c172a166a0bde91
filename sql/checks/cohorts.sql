-- One row a cohort. Under a guarantee its true size may decide nothing, so it is not known here.
with outsiders as (
    select count(distinct profiles.user_key) as users
    from profiles
    left join panels on profiles.user_key = panels.user_key
    where not coalesce(panels.panel = 'member' and panels.is_eligible, false)
)

select
    cohorts.cohort,
    cohorts.noisy_members,
    coalesce(cohorts.members - $min_users, 0) as users_above_minimum,
    outsiders.users as held_out_or_ineligible_users
from cohorts
cross join outsiders
order by cohorts.cohort
