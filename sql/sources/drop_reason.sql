-- Why a row is dropped. It is an enum, since a column of text would take as long as the rest of the row.
create type drop_reason as enum(
    'ignored_row',
    'malformed_row',
    'missing_user',
    'missing_item',
    'undated',
    'bad_time',
    'unreadable_value',
    'unknown_item',
    'private_item',
    'item_without_text',
    'impossible_value',
    'no_signal'
)
