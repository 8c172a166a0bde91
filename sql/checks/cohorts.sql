-- One row a cohort, covering all of its members. Where histories are independent, none is drawn from one.
with memberships as (
    select
        cohorts.cohort,
        cohorts.user_key,
        participants.segment,
        panels.panel = 'member' and panels.is_eligible as may_be_member,
        count(*) over (partition by cohorts.user_key) as cohorts_of_user
    from cohorts
    left join panels on cohorts.user_key = panels.user_key
    left join participants on cohorts.user_key = participants.user_key
)

select
    cohort,
    count(distinct user_key) as users,
    count(distinct user_key) - $min_users as users_above_minimum,
    if($are_independent, 0, count(distinct coalesce(segment, '')) - 1) as further_segments,
    count(*) filter (where cohorts_of_user > 1) as users_in_two_cohorts,
    count(*) filter (where not coalesce(may_be_member, false)) as held_out_or_ineligible_users
from memberships
group by cohort
order by cohort
