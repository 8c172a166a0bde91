-- One row for each kind of user whose profile went into the fit.
select
    coalesce(panels.panel, 'unknown') as panel,
    coalesce(panels.is_eligible, false) as is_eligible,
    count(distinct profiles.user_key) as users
from profiles
left join panels on profiles.user_key = panels.user_key
group by all
order by all
