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
    -- The key's low digits are independent of the high ones, which chose the panel.
    row_number() over (partition by panels.panel order by panels.user_key % 1000000007, panels.user_key) as sample_rank
from panels
inner join lengths on panels.user_key = lengths.user_key
where lengths.events >= $min_events
group by panels.user_key, panels.panel
having count(*) = $periods
