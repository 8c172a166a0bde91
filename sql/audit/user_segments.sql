-- One row a sampled member, and then one a sampled control user, in the order of real_side.
select coalesce(participants.segment, '') as segment
from participants
where participants.user_key in (select sampled_events.user_key from sampled_events)
order by participants.panel desc, participants.sample_rank asc
