-- One row a view, with its final state. Its signal is null where that state gives none.
-- Signals 0 and 3 are explicit. `strength` is their order of precedence: 3, 0, 1, 2 and then none.
with ranked as (
    select
        user_number,
        item_key,
        time_us,
        signal,
        undo_action,
        coalesce(time_us, 0) as moment_us,
        coalesce(4 - (signal + 1) % 4, 0) as strength
    from repeats
),

-- One row an action that a row takes back.
undone as (
    select
        ranked.user_number,
        ranked.item_key,
        undoings.undone_action,
        ranked.moment_us
    from ranked
    inner join undoings on ranked.undo_action = undoings.undoing_action
),

judged as (
    select
        ranked.*,
        undone.moment_us - ranked.moment_us as undone_after_us,
        max(ranked.moment_us) filter (where ranked.signal = 0) over user_item as last_like_us,
        max(ranked.moment_us) filter (where ranked.signal = 3) over user_item as last_dislike_us
    from ranked
    asof left join undone
        on
            ranked.user_number = undone.user_number
            and ranked.item_key = undone.item_key
            and ranked.undo_action = undone.undone_action
            and ranked.moment_us <= undone.moment_us
    window user_item as (partition by ranked.user_number, ranked.item_key)
),

-- A like can be taken back at any time, also by a dislike, but a view only while it lasts.
standing as (
    select
        *,
        moment_us - lag(moment_us) over (partition by user_number, item_key order by moment_us) as gap_us
    from judged
    where not coalesce(
        case signal
            when 0 then undone_after_us is not null or last_dislike_us > moment_us
            when 3 then undone_after_us is not null or last_like_us > moment_us
            else
                undone_after_us <= $longest_view_us
                or (signal is null and undo_action in (select undoings.undoing_action from undoings))
        end,
        false
    )
),

numbered as (
    select
        *,
        count(*) filter (where gap_us > $view_gap_us)
            over (partition by user_number, item_key order by moment_us)
            as view_number
    from standing
),

views as (
    select
        user_number,
        item_key,
        min(time_us) as time_us,
        count(*) as row_count,
        first(signal order by strength desc) as strongest,
        last(signal order by moment_us, strength) as final_state,
        bool_or(signal = 1) as is_finished
    from numbered
    group by user_number, item_key, view_number
)

select
    user_number,
    item_key,
    time_us,
    -- An action stands until it is taken back, while a flag is a state that the next row restates.
    case
        when $has_actions and strongest in (0, 3) then strongest
        when final_state in (0, 3) then final_state
        when is_finished then 1
        else final_state
    end::tinyint as signal,
    row_count
from views
