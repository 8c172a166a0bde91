"""What kind of values each column of a table holds, from its first rows."""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gist_data.engine.warehouse import identifier
from gist_data.sources.meaning.names import Meaning, meaning_of
from gist_data.sources.tables import NULL_MARKERS, VIEW, Table
from gist_data.sources.values import SET, is_amount, is_flag

_ROWS = 10_000
_ROWS_OF_JSON = 1_000
_MOST_FIELDS = 100
_LONGEST_VALUE = 80
_LONGEST_ACTION = 50
MOST_ACTIONS = 200
_NEARLY_ALL = 0.9
_A_DATE = re.compile(
    r"\d{4}[-/]\d\d?[-/]\d\d?(\D.*)?|\d\d?[./-]\d\d?[./-]\d{2,4}\b.*|\d\d?[ -][A-Z][a-z]{2,8}[ -]\d{2,4}\b.*|"
    r"[A-Z][a-z]{2,8} \d\d?,? \d{4}\b.*|[A-Z][a-z]{2},? [\w ]{6,12} \d\d?:\d\d.*"
)
_SINCE_1970 = re.compile(r"(1\d{9}|[89]\d{8})(\d{3}){0,3}(\.\d+)?|(19|20)\d\d[01]\d[0-3]\d(\d{4}|\d{6})?")


@dataclass(frozen=True)
class Profile:
    column: str
    counts: Counter[str]  # of its values that are not missing
    rows: int

    @property
    def filled_share(self) -> float:
        return self.counts.total() / max(self.rows, 1)

    @cached_property
    def is_flag(self) -> bool:
        return bool(self.counts) and all(map(is_flag, self.counts))

    @property
    def set_share(self) -> float:
        """The share of the rows in which this flag is set."""
        return sum(count for value, count in self.counts.items() if value.lower() in SET) / max(self.rows, 1)

    @cached_property
    def numbers(self) -> list[float]:
        """The values as sorted, roughly parsed numbers. It is empty unless nearly all values are numbers."""
        amounts = {value: _amount(value) for value in self.counts if is_amount(value)}
        found = sorted(
            amount for value, amount in amounts.items() if amount is not None for _ in range(self.counts[value])
        )
        return found if len(found) >= _NEARLY_ALL * self.counts.total() else []

    @cached_property
    def whole(self) -> int | None:
        """1 or 100, where its numbers run from none of that to all of it, as a share's do."""
        if not self.numbers or self.numbers[0] < 0 or self.is_flag:
            return None
        if len(self.counts) == self.rows and all(number.is_integer() for number in self.numbers):
            return None  # it numbers the rows
        return next((whole for whole in (1, 100) if 0.9 * whole <= self.numbers[-1] <= whole), None)

    @cached_property
    def holds_dates(self) -> bool:
        return self._share(_A_DATE) > 0.5

    @cached_property
    def holds_times(self) -> bool:
        """Dates, or numbers of the size of a time since 1970."""
        return self.holds_dates or self._share(_SINCE_1970) > 0.5

    @cached_property
    def meanings(self) -> set[Meaning]:
        """The meanings of its values, if they are the names of actions."""
        if len(self.counts) > MOST_ACTIONS:
            return set()
        meanings = {value: meaning_of(value) for value in self.counts if len(value) <= _LONGEST_ACTION}
        known = {value: meaning for value, meaning in meanings.items() if meaning}
        known_rows = sum(self.counts[value] for value in known)
        return set(known.values()) if 2 * known_rows > self.counts.total() else set()

    def examples(self, count: int = 3) -> list[str]:
        return [value[:40] for value, _ in self.counts.most_common(count)]

    def _share(self, pattern: re.Pattern[str]) -> float:
        matching = sum(count for value, count in self.counts.items() if pattern.fullmatch(value))
        return matching / max(self.counts.total(), 1)


def profiles_of(table: Table, columns: Sequence[str], *, rows: int = _ROWS) -> dict[str, Profile]:
    if not columns:
        return {}
    cells = ", ".join(
        f"left(try({_as_text(table, column)}), {_LONGEST_VALUE}) as cell_{place}"
        for place, column in enumerate(columns)
    )
    first = table.database.arrow(f"select {cells} from {VIEW} where not {table.is_blank()} limit {rows}")
    profiles = {}
    for column, values in zip(columns, first.columns, strict=True):
        counted = values.drop_null().value_counts()
        counts = dict(zip(counted.field("values").to_pylist(), counted.field("counts").to_pylist(), strict=True))
        stated = Counter({value: count for value, count in counts.items() if value not in NULL_MARKERS})
        profiles[column] = Profile(column, stated, len(first))
    return profiles


def show_json_fields(table: Table, wanted: Sequence[str] = ()) -> None:
    """Gives the commonest fields of each map and each column of JSON text a column, named like `properties.id`."""
    columns = [name for name, kind in table.types.items() if re.fullmatch(r"VARCHAR|JSON|MAP\(.*\)", kind)]
    if not columns:
        return
    texts = [
        identifier(column) if table.types[column] == "VARCHAR" else f"to_json({identifier(column)})::varchar"
        for column in columns
    ]
    cells = ", ".join(f"if(starts_with(ltrim({text}), '{{'), {text}, null)" for text in texts)
    fields = Counter[str]()
    for row in table.database.rows(f"select {cells} from {VIEW} limit {_ROWS_OF_JSON}"):
        for column, text in zip(columns, row, strict=True):
            with contextlib.suppress(ValueError, RecursionError):
                fields.update(list(_fields(column, json.loads(text))) if text else ())
    if fields:
        table.show_fields([*wanted, *(field for field, _ in fields.most_common(_MOST_FIELDS))])


def _fields(name: str, value: Any) -> Iterator[str]:
    if not isinstance(value, dict):
        yield name
        return
    for key, inner in value.items():
        if re.fullmatch(r"[^./~]+", key):
            yield from _fields(f"{name}.{key}", inner)


def _as_text(table: Table, column: str) -> str:
    return f"epoch({identifier(column)})::varchar" if table.types[column] == "INTERVAL" else table.text(column)


def _amount(value: str) -> float | None:
    try:
        parts = [float(part) for part in value.rstrip("% ").replace(",", ".").replace("−", "-").split(":")]
    except ValueError:
        return None
    return sum(part * 60**place for place, part in enumerate(reversed(parts)))
