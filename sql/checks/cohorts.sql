-- One row a cohort. Under a guarantee its true size may decide nothing, so it is null here.
select
    cohort,
    noisy_members,
    members::double as members
from cohorts
order by cohort
