"""Lists the columns and the actions of a log that nothing uses. One that could change the result stops a build."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import pyarrow as pa
import tomlkit

from gist_data.config.sources import Events, Signals
from gist_data.engine.warehouse import literal
from gist_data.evidence import EXPLICIT_NEGATIVE, EXPLICIT_POSITIVE, SIGNALS
from gist_data.sources.conditions import column_in_sql, names_in
from gist_data.sources.locate import named
from gist_data.sources.meaning.concerns import concerns_about
from gist_data.sources.meaning.mapping import Mapped, conditions_of, undo_actions, wanted_columns
from gist_data.sources.meaning.measures import measure_of, measures_in
from gist_data.sources.meaning.names import OPINIONS, Meaning, meaning_of
from gist_data.sources.meaning.profiles import MOST_ACTIONS, profiles_of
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
    """Says what the config must decide, with one message for all that raise the same concern."""
    names = defaultdict(list)
    for entry in unused:
        if entry.concern:
            # A build shows no value of the log but a plain name.
            is_plain = entry.kind == "column" or re.fullmatch(r"[^\W\d][\w .:/-]{0,49}|-?\d{1,3}", entry.name)
            names[entry.kind, entry.concern, entry.column].append(literal(entry.name if is_plain else "..."))
    messages = []
    for (kind, concern, column), alike in names.items():
        subject = f"The {kind}" if len(alike) == 1 else f"Each of the {kind}s"
        other_way = "list it in events.ignore"
        if column:
            condition = f"{column_in_sql(column)} in ({', '.join(alike[:_MOST_SHOWN])})"
            other_way = f"leave it out with events.ignore_rows = {tomlkit.string(condition).as_string()}"
        messages.append(f"{subject} {named(alike)} {concern}, or {other_way}.")
    return messages


class ActionTally:
    """Counts each action's rows, and notes the signals that they got, as they stream by."""

    def __init__(self) -> None:
        self.rows, self.signals, self.total = Counter[str](), set[tuple[str, int | None]](), 0

    def add(self, rows: pa.Table) -> None:
        """Counts rows with the columns `action` and `signal`. An ignored row has no action."""
        self.total += len(rows)
        if rows["action"].null_count == len(rows) or len(self.rows) > MOST_ACTIONS:
            return
        for group in rows.group_by(["action", "signal"]).aggregate([([], "count_all")]).to_pylist():
            if group["action"] is not None:
                self.rows[group["action"]] += group["count_all"]
                self.signals.add((group["action"], group["signal"]))


def unused_actions(tallies: Iterable[ActionTally], events: Events, signals: Signals, column: str) -> list[Unused]:
    rows, given, total = Counter[str](), set[tuple[str, int | None]](), 0
    for tally in tallies:
        rows += tally.rows
        given |= tally.signals
        total += tally.total
    conditions = " ".join(conditions_of(events, signals).values()).lower()
    goes_by_watching = bool(measures_in(signals)) or any(map(measure_of, names_in([signals.implicit_positive])))
    unused = []
    for place, (action, count) in enumerate(rows.most_common(MOST_ACTIONS)):
        meaning, share = meaning_of(action), count / total
        # A watch time gives its signal to any row, which suits the commonest action and the steps of a view.
        may_be_an_opinion = goes_by_watching and place > 0 and meaning in (None, Meaning.LIKE, Meaning.DISLIKE)
        heeded = (EXPLICIT_POSITIVE, EXPLICIT_NEGATIVE) if may_be_an_opinion else range(len(SIGNALS))
        is_named = literal(action.lower()) in conditions or action.lower() in undo_actions(events)
        if is_named or (meaning is not Meaning.UNDO and any((action, signal) in given for signal in heeded)):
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
            concern = "has no signal of its own. Name it in [signals]"
        unused.append(Unused("action", action, share, concern=concern, column=column))
    return unused


def unused_columns(
    table: Table, events: Events, signals: Signals, mapped: Mapped, others: Iterable[str]
) -> list[Unused]:
    """Lists the columns that nothing uses. `others` are the names that the rest of the config uses."""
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
