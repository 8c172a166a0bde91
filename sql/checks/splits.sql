-- One row a history, with its split.
select
    histories.history_id,
    splits.split,
    count(*) filter (where splits.split = 'test') over () as test_histories
from histories
full outer join splits on histories.history_id = splits.history_id
order by all
