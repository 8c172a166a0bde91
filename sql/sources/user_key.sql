-- The keyed number that stands for a user's id everywhere after reading. It is uniform below 2^60.
create or replace temporary macro user_key(secret, user_id) as ('0x' || left(sha256(secret || user_id), 15))::bigint
