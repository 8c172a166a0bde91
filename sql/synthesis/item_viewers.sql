-- One row an item and period that the given users of this shard watched, with its distinct viewers.
-- Only those outside the control may shape a release.
with viewings as (
    select distinct
        period,
        item_key,
        user_key
    from window_events
)

select
    period,
    item_key,
    count_if(user_key >= $first_key_after_control)::bigint as viewers,
    count(*) as all_viewers
from viewings
group by period, item_key
