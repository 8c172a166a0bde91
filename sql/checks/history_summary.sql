-- One row a history, over its first window, for a team's own suite.
with totals as (
    select
        history_id,
        count(*) as events,
        count(distinct item_key) as items,
        count(distinct second // 86400) as active_days,
        count(*) filter (where signal = 0) as explicit_positive,
        count(*) filter (where signal = 1) as implicit_positive,
        count(*) filter (where signal = 2) as implicit_negative,
        count(*) filter (where signal = 3) as explicit_negative
    from history_events
    where period = 0
    group by history_id
),

interests as (
    select
        history_id,
        count(*) as interests
    from oracle
    where period = 0
    group by history_id
)

select
    totals.*,
    histories.segment,
    coalesce(interests.interests, 0) as interests
from totals
inner join histories on totals.history_id = histories.history_id
left join interests on totals.history_id = interests.history_id
order by totals.history_id
