"""Guesses which column is which, and what the signals are, from a table's names and first values."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence

from gist_data.engine.warehouse import identifier, literal
from gist_data.sources.conditions import column_in_sql
from gist_data.sources.delimited import fold
from gist_data.sources.tables import VIEW, Table
from gist_data.sources.values import is_flag, is_number, mostly, sample

_OWNER = r"(viewer|member|account|customer|reviewer|visitor|profile|person|subscriber)"
_THING = r"(video|object|movie|clip|content|post|article|product|book|business|track|song|media|photo|news)"
_ID = r"(id|key|uuid)"
_ITEM_NAMES = (rf"item{_ID}", "parentasin", rf"vid|iid|asin|{_THING}{_ID}", rf"item|{_THING}")
_NOT_OF_A_THING = r"(?!.*(user|account|signup|regist|birth|publish|upload|release))"  # a time that is no event's
# For each role, from the most exact name to the loosest.
_ROLES = {
    "user": (rf"uid|user{_ID}", "user|username", rf"{_OWNER}{_ID}", rf".*(user|{_OWNER}|device).*{_ID}", _OWNER),
    "item": (*_ITEM_NAMES, rf".*(item|{_THING}).*id"),
    "own_id": (*_ITEM_NAMES, "id", rf".*(item|{_THING}).*id"),
    "time": (
        r"ts|time(stamp)?(ms|us)?|(event|interaction|view|impression)(ts|time(stamp)?)|datetime",
        rf"{_NOT_OF_A_THING}(.*(edat|timestamp.*)|unix.*time|date)",
        rf"{_NOT_OF_A_THING}(date.*|.*date|when|day)",
    ),
    "rating": (r"rating|stars|overall|score",),
    "action": (r"action|event|(action|event|interaction|behaviou?r)(type|name)|type|behaviou?r|signal",),
    "ratio": (r"(watch|play|view|completion)(ed)?(ratio|rate|fraction|pct|percent)|completion|progress",),
    "watched": (
        r"(watch|play|view|dwell|read)(ed)?(time|duration)?(ms|millis|s|sec|secs|seconds)|(watch|play|dwell|read)(time|duration)|(seconds|secs|ms)(watched|played|viewed)|watched",
    ),
    "duration": (r"(video|clip|item)?(duration|length|len)(ms|millis|s|sec|secs|seconds)?",),
}
_TEXT_NAMES = (
    r".*(caption|title|description|summary|abstract|headline|tags|genres?)|(object|item)?text|name|class|categories"
)
_ATTRIBUTES = (
    r"(subscrib|follow|view|buy|play|read|listen)ers?|verified|premium|paid|^(is)?subscription|able|enabled|"
    r"gift|account|before|^user(is|has)"
)
_UNDOING = r"un|not(?!i)|remove|cancel|delete"
# The first that matches wins, so that "dislike" is not taken for "like".
_SIGNAL_WORDS = {
    "explicit_negative": r"dislike|report|hate|hid(e|den)|notinterested|thumbs?down|downvote|block|explicitnegative",
    "implicit_negative": r"skip|swipe|impression|implicitnegative",
    "explicit_positive": r"(?<!un)(like|follow|subscri|save)|share|favou?r|comment|forward|bookmark|"
    r"thumbs?up|upvote|purchase|buy|click|explicitpositive",
    "implicit_positive": r"complet|finish|longview|view|watch|play|read|listen|implicitpositive",
}


def candidates(table: Table, role: str) -> list[str]:
    """The columns whose names fit the role best. A nested field also goes by its own name."""
    for pattern, by_last_part in itertools.product(_ROLES[role], (False, True)):
        names = {column: column.rpartition(".")[2] if by_last_part else column for column in table.columns}
        if found := [column for column, name in names.items() if re.fullmatch(pattern, _plain(name))]:
            return found
    return []


def find_role(table: Table, role: str) -> str | None:
    return next(iter(candidates(table, role)), None)


def id_columns(table: Table) -> list[str]:
    """Of a catalogue, the likeliest first. A pandas index is never one."""
    named = [column for column in table.columns if re.search(r"(?i:[\W_](id|key)|^isbn.*|^sku)$|[a-z]I[Dd]$", column)]
    return candidates(table, "own_id") or named


def text_columns(table: Table, *, others: Sequence[str]) -> list[str]:
    """Columns named like text or, failing that, those that hold words."""
    free = [column for column in table.columns if column not in others]
    named = [column for column in free if re.fullmatch(_TEXT_NAMES, _plain(column))]
    return (
        named
        or [
            column
            for column in free
            if mostly([" " in value and not value[:4].isdigit() for value in sample(table, column)])
        ]
    )[:3]


def unnamed_roles(table: Table, item_ids: set[str]) -> dict[str, str]:
    """For a log with no header: the time and the rating by their values, and the item by what joins."""
    values = {column: sample(table, column) for column in table.columns}
    tests = {
        "time": lambda own: mostly(
            [bool(re.fullmatch(r"1?\d{9}(\d{3})?(\.\d+)?|\d+[-/.]\d+[-/.]\d+.*", value)) for value in own]
        ),
        "action": lambda own: mostly([bool(value.isalpha() and _signal_for(value)) for value in own]),
        "rating": lambda own: len(set(own)) <= 21 and all(is_number(value) and len(value) <= 4 for value in own),
    }
    roles: dict[str, str] = {}
    for role, test in tests.items():
        if found := next((column for column in reversed(values) if len(values) > 2 and test(values[column])), None):
            roles[role] = found
            del values[found]
    if len(values) >= 2:
        roles["item"] = max(
            [*list(values)[1:], next(iter(values))],
            key=lambda column: sum(value in item_ids for value in values[column]),
        )
        roles["user"] = next(column for column in values if column != roles["item"])
    return roles


def guess_signals(table: Table, user: str, doubts: list[str]) -> dict[str, str]:
    """Conditions from a rating, from flags, from an action's name and from watch times."""
    conditions: dict[str, list[str]] = {signal: [] for signal in _SIGNAL_WORDS}
    for column in table.columns:
        signal = _signal_for(column)
        if signal and (values := sample(table, column)) and all(map(is_flag, values)):
            if re.search(_ATTRIBUTES, _plain(column)) or _is_the_users_own(table, column, user):
                doubts.append(f"'{column}' seems to describe the user or the purchase, so it is no signal.")
            else:
                conditions[signal].append(column_in_sql(column))
    by_column = {column: Counter(map(str.lower, sample(table, column))) for column in candidates(table, "action")}
    action_column = max(by_column, key=lambda own: sum(map(bool, map(_signal_for, by_column[own]))), default="")
    actions = sorted(action for action, _ in by_column.get(action_column, Counter()).most_common(30))
    # Where the log names no skips, watch times say how a view went, and the word "view" says no more.
    watching = {} if "implicit_negative" in map(_signal_for, actions) else _from_watching(table)
    for signal, condition in (_from_rating(table, doubts) or watching).items():
        conditions[signal].append(condition)
    for signal, own in conditions.items():
        if signal not in watching and (named := [action for action in actions if _signal_for(action) == signal]):
            own.append(f"{column_in_sql(action_column)} in ({', '.join(map(literal, named))})")
    order = ("explicit_negative", "explicit_positive", "implicit_positive", "implicit_negative")
    return {signal: " or ".join(conditions[signal]) for signal in order if conditions[signal]}


def _is_the_users_own(table: Table, column: str, user: str) -> bool:
    """Whether the flag is set for many users with several rows, and changes within hardly any."""
    if not (found := table.find(user)):
        return False
    [(is_set, changes)] = table.database.rows(
        f"select count_if(low = high and high in ('1', 'true')), count_if(low != high) from (select "
        f"min(lower({table.text(column)})) as low, max(lower({table.text(column)})) as high "
        f"from (from {VIEW} limit 200000) group by {identifier(found)} having count(*) >= 5)"
    )
    return (is_set or 0) >= 3 + 10 * (changes or 0)


def _from_rating(table: Table, doubts: list[str]) -> dict[str, str]:
    if not (column := find_role(table, "rating")) or not (values := _numbers(table, column)):
        return {}
    top = next((scale for scale in (1, 5, 10) if max(values) <= scale), 100)
    name, is_rated = column_in_sql(column), ""
    unrated = [own for own in sample(table, column) if re.fullmatch(r"-.*|[0.,]+", own)]
    if top > 1 and 100 * len(unrated) > len(values):  # a few zeros are rather the bottom of the scale
        is_rated = f"{name} > 0 and "
        doubts.append(f"A {column} of 0 or less is taken for 'not rated'. If it is a dislike, edit [signals].")
    return {
        "explicit_negative": f"{is_rated}{name} <= {0.4 * top:g}",
        "explicit_positive": f"{name} >= {0.8 * top:g}",
        "implicit_positive": f"{name} >= {0.6 * top:g}",
        **(
            {"implicit_negative": f"{is_rated}{name} < {0.6 * top:g}"}
            if any(0.4 * top < value < 0.6 * top for value in values)
            else {}
        ),
    }


def _from_watching(table: Table) -> dict[str, str]:
    if (ratio := find_role(table, "ratio")) and (values := _numbers(table, ratio)):
        whole = 100 if values[len(values) // 2] > 5 else 1
        return {
            "implicit_positive": f"{column_in_sql(ratio)} >= {0.8 * whole:g}",
            "implicit_negative": f"{column_in_sql(ratio)} < {0.2 * whole:g}",
        }
    if not (watched := find_role(table, "watched")) or not _numbers(table, watched):
        return {}
    second = _units_in_a_second(table, watched)
    enough = f"{20 * second:g}"
    if (duration := find_role(table, "duration")) and _numbers(table, duration):
        enough = f"{0.8 * second / _units_in_a_second(table, duration):g} * {column_in_sql(duration)}"
    return {
        "implicit_positive": f"{column_in_sql(watched)} >= {enough}",
        "implicit_negative": f"{column_in_sql(watched)} < {3 * second:g}",
    }


def _units_in_a_second(table: Table, column: str) -> int:
    if re.search(r"ms$|^ms|millis", _plain(column)):
        return 1_000
    values = _numbers(table, column)
    return 1_000 if not re.search(r"sec|[\W_]s\W?$", column.lower()) and values[len(values) * 3 // 4] > 1_000 else 1


def _numbers(table: Table, column: str) -> list[float]:
    """Sorted, and rough: only their size matters here."""
    return sorted(
        float(value.replace(",", ".")) for value in sample(table, column) if re.fullmatch(r"\d+([.,]\d+)?", value)
    )


def _signal_for(word: str) -> str | None:
    if re.match(_UNDOING, _plain(word)):
        return None
    return next((signal for signal, pattern in _SIGNAL_WORDS.items() if re.search(pattern, _plain(word))), None)


def _plain(column: str) -> str:
    """Without RecBole's `:type`, or brackets round a unit."""
    return re.sub(r":.*|\W", "", fold(column))
