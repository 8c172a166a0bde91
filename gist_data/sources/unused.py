"""Lists the columns and the actions of a log that nothing uses. One that could change the result stops a build."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import pyarrow as pa
import tomlkit

from gist_data.config.sources import Events, Signals
from gist_data.engine.warehouse import literal
from gist_data.sources.concerns import concerns_about
from gist_data.sources.conditions import column_in_sql, names_in
from gist_data.sources.locate import named
from gist_data.sources.mapping import Mapped, conditions_of, undo_actions, wanted_columns
from gist_data.sources.meanings import OPINIONS, Meaning, meaning_of
from gist_data.sources.profiles import MOST_ACTIONS, profiles_of
from gist_data.sources.tables import Table

_RARE_SHARE, _MOST_SHOWN = 0.001, 20


@dataclass(frozen=True)
class Unused:
    kind: str  # "column" or "action"
    name: str
    share: float  # of the rows in which the column is filled, or which have the action
    values: list[str] = field(default_factory=list)
    concern: str | None = None  # why it could change the result, and how to use it; it completes "The column ..."
    column: str | None = None  # that holds the action


def decisions(unused: Iterable[Unused]) -> list[str]:
    """What the config must decide, with one message for all that raise the same concern."""
    names = defaultdict(list)
    for own in unused:
        if own.concern:
            # A build shows no value of the log but a plain name.
            is_plain = own.kind == "column" or re.fullmatch(r"[^\W\d][\w .:/-]{0,49}|-?\d{1,3}", own.name)
            names[own.kind, own.concern, own.column].append(literal(own.name if is_plain else "..."))
    messages = []
    for (kind, concern, column), alike in names.items():
        subject = f"The {kind}" if len(alike) == 1 else f"Each of the {kind}s"
        condition = column and f"{column_in_sql(column)} in ({', '.join(alike[:_MOST_SHOWN])})"
        setting = tomlkit.string(condition).as_string() if condition else None
        other_way = f"leave it out with events.ignore_rows = {setting}" if setting else "list it in events.ignore"
        messages.append(f"{subject} {named(alike)} {concern}, or {other_way}.")
    return messages


class ActionTally:
    """Counts each action's rows, and those of them that got a signal, as they stream by."""

    def __init__(self) -> None:
        self.rows, self.with_signal, self.total = Counter[str](), Counter[str](), 0

    def add(self, rows: pa.Table) -> None:
        """With `action` and `signal`. An ignored row has no action."""
        self.total += len(rows)
        if rows["action"].null_count == len(rows) or len(self.rows) > MOST_ACTIONS:
            return
        for own in rows.group_by("action").aggregate([([], "count_all"), ("signal", "count")]).to_pylist():
            if own["action"] is not None:
                self.rows[own["action"]] += own["count_all"]
                self.with_signal[own["action"]] += own["signal_count"]


def unused_actions(tallies: Iterable[ActionTally], events: Events, signals: Signals, column: str) -> list[Unused]:
    rows, with_signal, total = Counter[str](), Counter[str](), 0
    for tally in tallies:
        rows, with_signal, total = rows + tally.rows, with_signal + tally.with_signal, total + tally.total
    conditions = " ".join(conditions_of(events, signals).values()).lower()
    unused = []
    for action, count in rows.most_common(MOST_ACTIONS):
        meaning, share = meaning_of(action), count / total
        is_named = literal(action.lower()) in conditions or action.lower() in undo_actions(events)
        if is_named or (with_signal[action] and meaning is not Meaning.UNDO):
            continue
        concern = None
        if meaning is Meaning.UNDO:
            concern = (
                f'seems to undo another, which would still count. Say which, as in events.action = "{column}" and '
                'events.undo = {unlike = ["like"]}'
            )
        elif meaning in (Meaning.VIEW, Meaning.PROGRESS) and signals.implicit_positive:
            pass  # the config has said which views count
        elif meaning in OPINIONS or (meaning is not Meaning.NOISE and share >= _RARE_SHARE):
            concern = "gives no signal. Name it in [signals]"
        unused.append(Unused("action", action, share, concern=concern, column=column))
    return unused


def unused_columns(
    table: Table, events: Events, signals: Signals, mapped: Mapped, others: Iterable[str]
) -> list[Unused]:
    """`others` are the names that the rest of the config uses."""
    names = [*wanted_columns(events, signals), *names_in([events.query]), *others]
    used = set(filter(None, map(table.find, names)))
    ignored = set(filter(None, map(table.find, events.ignore)))
    has_fields = {column.rpartition(".")[0] for column in table.columns}
    profiles = profiles_of(table, [column for column in table.columns if column not in used | has_fields])
    undecided = [profile for column, profile in profiles.items() if column not in ignored]
    concerns = concerns_about(table, undecided, events, signals, mapped)
    return [
        Unused(
            "column",
            column,
            profile.filled_share,
            profile.examples(),
            concerns.get(column),
        )
        for column, profile in profiles.items()
    ]
