"""Guesses which column is which, and what the signals are, from a table's names and first values."""

import re
from collections import Counter
from collections.abc import Sequence

from gist_data.engine.warehouse import identifier, literal
from gist_data.sources.delimited import fold
from gist_data.sources.tables import Table
from gist_data.sources.values import is_flag, is_number, mostly, sample

_OWNER = r"(user|viewer|member|account|customer|reviewer|visitor|profile|person|subscriber|device)"
_THING = r"(item|video|object|movie|clip|content|post|article|product|book|business|track|song|media|photo|news)"
_ROLES = {
    "user": (rf"uid|{_OWNER}(id|key|uuid)?", rf".*{_OWNER}.*"),
    "item": (rf"vid|iid|(parent)?asin|{_THING}(id|key|uuid)?", rf".*{_THING}.*id"),
    "time": (
        r"ts|time(stamp)?(ms|us)?|(event|interaction|view)(ts|time(stamp)?)|datetime",
        r".*(edat|timestamp.*)|unix.*time",
        r"date.*|.*date|when|day",
    ),
    "rating": (r"rating|stars|overall|score",),
    "action": (r"action|event|(action|event|interaction|behaviou?r)(type|name)|type|behaviou?r|signal",),
    "ratio": (r"(watch|play|view|completion)(ed)?(ratio|rate|fraction|pct|percent)|completion|progress",),
    "watched": (
        r"(watch|play|view|dwell)(ed)?(time|duration)?(ms|millis|s|sec|secs|seconds)|(watch|play|dwell)(time|duration)|(seconds|secs|ms)(watched|played|viewed)|watched",
    ),
    "duration": (r"(video|clip|item)?(duration|length|len)(ms|millis|s|sec|secs|seconds)?",),
}
_TEXT_NAMES = (
    r".*(caption|title|description|summary|abstract|headline|tags|genres?)|(object|item)?text|name|class|categories"
)
# The first that matches wins, so that "dislike" is not taken for "like".
_SIGNAL_WORDS = {
    "explicit_negative": r"dislike|report|hate|hid(e|den)|notinterested|thumbs?down|downvote|block|explicitnegative",
    "implicit_negative": r"skip|swipe|impression|implicitnegative",
    "explicit_positive": r"(?<!un)(like|follow|subscri|save)|share|favou?r|comment|forward|bookmark|"
    r"thumbs?up|upvote|purchase|buy|click|explicitpositive",
    "implicit_positive": r"complet|finish|longview|view|watch|play|read|listen|implicitpositive",
}


def find_role(table: Table, role: str) -> str | None:
    for pattern in _ROLES[role]:
        if found := next((column for column in table.columns if re.fullmatch(pattern, _plain(column))), None):
            return found
    return None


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


def guess_signals(table: Table) -> dict[str, str]:
    """Conditions from a rating, from flags, from an action's name and from watch times."""
    conditions: dict[str, list[str]] = {signal: [] for signal in _SIGNAL_WORDS}
    for column in table.columns:
        signal = _signal_for(column)
        if signal and (values := sample(table, column)) and all(map(is_flag, values)):
            conditions[signal].append(_name(column))
    for signal, condition in (_from_rating(table) or _from_watching(table)).items():
        conditions[signal].append(condition)
    if action_column := find_role(table, "action"):
        has_watch_rule = bool(_from_watching(table))
        actions = [
            action for action, _ in Counter(value.lower() for value in sample(table, action_column)).most_common(30)
        ]
        for signal, own in conditions.items():
            # Where watch times say how a view went, the word "view" says no more.
            named = sorted(action for action in actions if _signal_for(action) == signal)
            if named and not (has_watch_rule and signal.startswith("implicit")):
                own.append(f"{_name(action_column)} in ({', '.join(map(literal, named))})")
    order = ("explicit_negative", "explicit_positive", "implicit_positive", "implicit_negative")
    return {signal: " or ".join(conditions[signal]) for signal in order if conditions[signal]}


def _from_rating(table: Table) -> dict[str, str]:
    if not (column := find_role(table, "rating")) or not (values := _numbers(table, column)):
        return {}
    top = next((scale for scale in (1, 5, 10) if max(values) <= scale), 100)
    name = _name(column)
    return {
        "explicit_negative": f"{name} <= {0.4 * top:g}",
        "explicit_positive": f"{name} >= {0.8 * top:g}",
        "implicit_positive": f"{name} >= {0.6 * top:g}",
        **(
            {"implicit_negative": f"{name} < {0.6 * top:g}"}
            if any(0.4 * top < value < 0.6 * top for value in values)
            else {}
        ),
    }


def _from_watching(table: Table) -> dict[str, str]:
    if (ratio := find_role(table, "ratio")) and (values := _numbers(table, ratio)):
        whole = 100 if values[len(values) // 2] > 5 else 1
        return {
            "implicit_positive": f"{_name(ratio)} >= {0.8 * whole:g}",
            "implicit_negative": f"{_name(ratio)} < {0.2 * whole:g}",
        }
    if not (watched := find_role(table, "watched")) or not _numbers(table, watched):
        return {}
    second = _units_in_a_second(table, watched)
    enough = f"{20 * second:g}"
    if (duration := find_role(table, "duration")) and _numbers(table, duration):
        enough = f"{0.8 * second / _units_in_a_second(table, duration):g} * {_name(duration)}"
    return {
        "implicit_positive": f"{_name(watched)} >= {enough}",
        "implicit_negative": f"{_name(watched)} < {3 * second:g}",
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
    return next((signal for signal, pattern in _SIGNAL_WORDS.items() if re.search(pattern, _plain(word))), None)


def _plain(column: str) -> str:
    """Without RecBole's `:type`, or brackets round a unit."""
    return re.sub(r":.*|\W", "", fold(column))


def _name(column: str) -> str:
    is_bare = re.fullmatch(r"[A-Za-z_]\w*", column) and column.lower() not in ("like", "end", "order", "group", "when")
    return column if is_bare else identifier(column)
