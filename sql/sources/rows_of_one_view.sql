-- One row: how many rows could be views, and how many of those seem to go on in the user's next row on that item.
with paired as (
    select
        signal,
        lead(signal) over in_order as next_signal,
        (lead(time_us) over in_order - time_us) / 1e6 as gap_seconds
    from sampled_rows
    where signal is not null or not $has_actions  -- an action with no signal is not counted twice
    window in_order as (partition by user_id, item_id order by time_us, signal)
),

judged as (
    select
        gap_seconds,
        gap_seconds > 0 and case
            -- With no actions a row is a state, so a like that the next row lacks was taken back.
            when signal in (0, 3) then gap_seconds <= 120 and coalesce(next_signal, -1) != signal
            -- The first row of a view looks like a skip, and its last may come hours later.
            when signal = 2 and coalesce(next_signal, -1) != 2 then gap_seconds <= 3 * 3600
            else gap_seconds <= 120 and coalesce(next_signal, 1) in (1, 2)
        end as goes_on
    from paired
    where coalesce(signal, 1) in (1, 2) or not $has_actions
)

select
    count(*) as view_rows,
    count(*) filter (where goes_on) as rows_that_go_on,
    quantile_disc(gap_seconds, 0.95) filter (where goes_on) as long_gap_seconds
from judged
