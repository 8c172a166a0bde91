-- One row a user who has a segment.
select
    user_key($user_secret, pairs.user_id) as user_key,
    min(segments.segment) as segment,
    count(distinct segments.segment) > 1 as has_several
from pairs
inner join segments on pairs.value = segments.value
where pairs.user_id is not null and segments.segment is not null
group by pairs.user_id
