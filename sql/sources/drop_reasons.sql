-- One row a reason for which this shard's rows were dropped.
select
    drop_reason,
    count(*) as row_count,
    min(example::varchar) as example
from split_events
where drop_reason is not null
group by drop_reason
