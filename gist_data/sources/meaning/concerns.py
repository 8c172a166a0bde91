"""Says which of a log's columns could change the result if they were heeded, by their names and by their values."""

import re
from collections import Counter
from collections.abc import Iterator

import pandas as pd

from gist_data.config.sources import Events, Signals
from gist_data.engine.warehouse import identifier
from gist_data.sources.conditions import column_in_sql, names_in
from gist_data.sources.meaning.mapping import Mapped
from gist_data.sources.meaning.measures import Measure, is_no_measure, measure_of
from gist_data.sources.meaning.names import OPINIONS, Meaning, is_context, meaning_of, says_no_person_chose, words_of
from gist_data.sources.meaning.profiles import MOST_ACTIONS, Profile, profiles_of
from gist_data.sources.tables import VIEW, Table
from gist_data.sources.values import SET, UNSET

_ROWS = 20_000
_MOST_COLUMNS = 100
_MOST_STATES = 20
_MOST_GRADES = 21
_FEWEST_ROWS = 30
_FEWEST_CHANGES, _SHARE_OF_CHANGES = 5, 0.005
_FEWEST_OWNERS, _SHARE_THAT_MAY_VARY = 5, 0.02
_SHARE_OVERRULED = 0.2
_ONE_VISIT_US = 600 * 10**6
_IN_SIGNALS, _IN_EITHER = "Use it in [signals]", "Use it in [signals] or in events.ignore_rows"


def concerns_about(
    table: Table, profiles: list[Profile], events: Events, signals: Signals, mapped: Mapped
) -> dict[str, str]:
    """Gives each column that raises a concern the words that complete the sentence "The column ..."."""
    in_signals = list(filter(None, map(table.find, names_in(dict(signals).values()))))
    profiles = [
        profile
        for profile in profiles
        if not is_context(profile.column) and not table.types[profile.column].endswith("]")
    ]
    concerns = dict.fromkeys(_flags(table, profiles, in_signals), f"is a flag that nothing uses. {_IN_EITHER}")

    varied = [
        profile for profile in profiles if len(profile.counts) > 1 and not profile.is_flag and not profile.holds_times
    ]
    rows = _first_rows(table, [profile.column for profile in varied[:_MOST_COLUMNS]], events, mapped)
    tells_views_apart = bool(signals.implicit_negative) or any(map(measure_of, in_signals))
    for place, profile in enumerate(varied[:_MOST_COLUMNS]):
        values, has_few_values = rows[f"cell_{place}"], len(profile.counts) <= _MOST_STATES
        is_of_the_event = not (_is_constant(values, rows["user_id"]) or _is_constant(values, rows["item_id"]))
        measure = _as_a_measure(profile)
        if any(map(says_no_person_chose, profile.counts)) and (has_few_values or "agent" in profile.column.lower()):
            concerns[profile.column] = "seems to mark bots', test or deleted rows. Use it in events.ignore_rows"
        elif not is_of_the_event:
            continue
        elif measure and not tells_views_apart:
            concerns[profile.column] = f"seems to hold {measure}, which no signal uses. {_IN_SIGNALS}"
        elif not mapped.action and _names_actions(profile):
            concerns[profile.column] = f"seems to name actions, which no signal uses. {_IN_SIGNALS}"
        elif is_no_measure(profile.column) or (profile.numbers and measure_of(profile.column)):
            continue
        elif has_few_values and _changes_within_a_visit(values, rows):
            concerns[profile.column] = (
                "changes between a user's rows on one item, so it may name an action or take one back. "
                "Use it in [signals] and events.undo"
            )
        elif not in_signals and (has_few_values or profile.numbers) and len(rows) >= _FEWEST_ROWS:
            concerns[profile.column] = f"may say how a view went, while every row now counts alike. {_IN_SIGNALS}"
    return concerns


def overruled_flags(table: Table, events: Events, signals: Signals) -> Iterator[str]:
    """Yields a message for each skip flag whose rows implicit_positive often takes. Call `map_log` first."""
    positive = signals.implicit_positive or "false"
    decided = {table.find(name) for name in (*names_in([positive]), *events.ignore)}
    for name in names_in([signals.implicit_negative]):
        column = table.find(name)
        if not column or column in decided or meaning_of(column) not in (Meaning.SKIP, None):
            continue
        if not profiles_of(table, [column])[column].is_flag:
            continue
        [(flagged, overruled)] = table.database.rows(
            f"select count(*), count(*) filter ({positive}\n) from (from condition_values limit {_ROWS}) "
            f"where try_cast({identifier(name)} as boolean) and ({signals.implicit_negative}\n)"
        )
        if overruled >= max(_FEWEST_CHANGES, _SHARE_OVERRULED * flagged):
            yield (
                f"Many rows that '{column}' marks as skips count as positives, since signals.implicit_positive is "
                f"tried first. Add `and {column_in_sql(name)} is not true` to it, or list the column in events.ignore."
            )


def _flags(table: Table, profiles: list[Profile], in_signals: list[str]) -> Iterator[str]:
    """Yields the flags that are set on some rows only. One that is constant in the first rows is checked in all."""
    # Signals that name several kinds of like have chosen among them.
    has_chosen = Counter(map(meaning_of, in_signals))[Meaning.LIKE] > 2
    varies = {
        profile.column: 0 < profile.set_share < 1
        for profile in profiles
        if (profile.is_flag or table.types[profile.column] == "BOOLEAN")
        and not (has_chosen and meaning_of(profile.column) is Meaning.LIKE)
    }
    alike = [column for column, is_varied in varies.items() if not is_varied]
    if alike:
        tests = [
            f"bool_or({is_set}) and not bool_and({is_set}) and bool_or({is_other}) is not true"
            for is_set, is_other in (_flag_tests(table, column) for column in alike)
        ]
        [found] = table.database.rows(f"select {', '.join(tests)} from {VIEW} where not {table.is_blank()}")
        varies |= dict(zip(alike, found, strict=True))
    return (column for column, is_varied in varies.items() if is_varied)


def _flag_tests(table: Table, column: str) -> tuple[str, str]:
    """SQL that holds where it is set, and SQL that holds where its value is no flag's."""
    if table.types[column] == "BOOLEAN" or re.fullmatch(r"\w*INT(EGER)?", table.types[column]):
        return f"({identifier(column)} = 1) is true", f"{identifier(column)} not in (0, 1)"
    return f"(lower({table.text(column)}) in {SET}) is true", f"lower({table.text(column)}) not in {SET + UNSET}"


def _first_rows(table: Table, columns: list[str], events: Events, mapped: Mapped) -> pd.DataFrame:
    """Reads the log's first rows in the order of their times, with the columns as `cell_0`, `cell_1` and so on."""
    if not columns:
        return pd.DataFrame()
    user, item = table.column(events.user, "events.user"), table.column(events.item, "events.item")
    cells = "".join(f", left(try({table.text(column)}), 80) as cell_{place}" for place, column in enumerate(columns))
    return table.database.frame(
        f"""
        from (
            select {table.id(user)} as user_id, {table.id(item)} as item_id, {mapped.time}::double as time_us,
                coalesce({table.text(mapped.action) if mapped.action else "null"}, '') as action{cells}
            from {VIEW} where not {table.is_blank()} limit {_ROWS}
        ) order by all
        """
    )


def _is_constant(values: pd.Series, owners: pd.Series) -> bool:
    """Whether it describes the user or the item, as far as those with several rows show."""
    by_owner = values.groupby(owners)
    has_several = by_owner.count() > 1
    varies = by_owner.nunique()[has_several] > 1
    return has_several.sum() >= _FEWEST_OWNERS and varies.mean() < _SHARE_THAT_MAY_VARY


def _changes_within_a_visit(values: pd.Series, rows: pd.DataFrame) -> bool:
    """Whether the value often changes between a user's close rows with the same item and action."""
    earlier = rows.assign(value=values).groupby(["user_id", "item_id", "action"])[["value", "time_us"]].shift()
    is_soon = rows["time_us"] - earlier["time_us"] <= _ONE_VISIT_US
    changes = (is_soon & (values.fillna("") != earlier["value"].fillna(""))).sum()
    return changes >= max(_FEWEST_CHANGES, _SHARE_OF_CHANGES * len(rows))


def _names_actions(profile: Profile) -> bool:
    """Whether the column names actions, judged by its values, or by its name where they are codes."""
    is_named_so = re.fullmatch(r"(action|event|interaction|behaviou?r)( (type|name|code))?", words_of(profile.column))
    meanings = profile.meanings - {Meaning.NOISE}
    has_opinions = len(meanings) > 1 and bool(meanings & OPINIONS)
    return has_opinions or bool(is_named_so and not profile.meanings and len(profile.counts) <= MOST_ACTIONS)


def _as_a_measure(profile: Profile) -> str | None:
    """Says what the column seems to measure, judged by its name or by values that run up to a whole."""
    if not profile.numbers:
        return None
    measure = measure_of(profile.column)
    if measure is Measure.RATING:
        return "ratings" if len(set(profile.numbers)) <= _MOST_GRADES else None
    if measure in (Measure.SHARE, Measure.WATCHED):
        return "how much was watched"
    return "a share watched" if profile.whole and not measure and not is_no_measure(profile.column) else None
