-- One row a log row, with its shard and the reason that it is dropped, if it is.
-- hash() only places a user in a shard, and no result depends on which.
with judged as (
    select
        log_rows.user_id,
        log_rows.item_id,
        log_rows.time_us,
        log_rows.raw_time,
        log_rows.action,
        log_rows.undo_action,
        log_rows.unreadable_value,
        log_rows.compared_values,
        log_rows.signal,
        known_items.item_key,
        case
            when log_rows.is_ignored then 'ignored_row'::drop_reason
            when log_rows.user_id is null and log_rows.item_id is null then 'malformed_row'::drop_reason
            when log_rows.user_id is null then 'missing_user'::drop_reason
            when log_rows.item_id is null then 'missing_item'::drop_reason
            when log_rows.is_undated then 'undated'::drop_reason
            -- From 1970 to 2100.
            when $has_times and not coalesce(log_rows.time_us between 0 and 4102444800000000, false)
                then 'bad_time'::drop_reason
            when log_rows.unreadable_value is not null then 'unreadable_value'::drop_reason
            when known_items.item_key is null then 'unknown_item'::drop_reason
            when known_items.is_private then 'private_item'::drop_reason
            when not known_items.has_text then 'item_without_text'::drop_reason
            when log_rows.signal is null and log_rows.has_impossible_value then 'impossible_value'::drop_reason
            when log_rows.signal is null then 'no_signal'::drop_reason
        end as drop_reason
    from ordered_rows as log_rows
    left join known_items on log_rows.item_id = known_items.item_id
)

select
    (hash(user_id) % $shard_count::ubigint)::smallint as shard,
    user_id,
    item_key,
    time_us,
    signal,
    undo_action,
    drop_reason,
    case
        when drop_reason is null then null
        when drop_reason = 'ignored_row' then 'a row that meets events.ignore_rows'
        when drop_reason in ('bad_time', 'undated')
            then coalesce('time ' || nullif(left(raw_time::varchar, 60), ''), 'no time')
        when drop_reason in ('no_signal', 'impossible_value') then left(compared_values::varchar, 100)
        when drop_reason = 'unreadable_value' then 'value ' || left(unreadable_value, 60)
        else coalesce('item ' || left(item_id, 60), 'time ' || left(raw_time::varchar, 60), 'no readable field')
    end as example,
    if(drop_reason = 'ignored_row', null, action) as action
from judged
