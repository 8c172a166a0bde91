-- One row a history, with its split.
select
    histories.history_id,
    splits.split
from histories
full outer join splits on histories.history_id = splits.history_id
order by all
