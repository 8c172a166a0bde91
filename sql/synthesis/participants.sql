-- One row an eligible user who still has enough events, in every period, in categories that can be released.
with lengths as (
    select
        user_key,
        sum(explicit_positive + implicit_positive + implicit_negative + explicit_negative) as events
    from by_shard
    group by user_key, period
)

select
    panels.user_key,
    panels.panel,
    coalesce(any_value(user_segments.segment), '') as segment
from panels
inner join lengths on panels.user_key = lengths.user_key
left join user_segments on panels.user_key = user_segments.user_key
where lengths.events >= $min_events
group by panels.user_key, panels.panel
having count(*) = $periods
