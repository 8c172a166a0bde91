"""What reading a log came to, with every row kept or counted under a reason, and whether a build may go on."""

import datetime
import functools
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gist_data.config.sources import Events
from gist_data.evidence import SIGNALS
from gist_data.sources.cleaning import Cleaned
from gist_data.sources.meaning.unused import Unused, decisions

_BAD_ROW_FIXES = {
    "malformed_row": "Check events.separator and events.quote, and events.user and events.item.",
    "missing_user": "If those are signed-out visitors, set events.user to a column that they have too, or leave them "
    'out with events.ignore_rows = "{user} is null". Ids that were rounded (1.2E+17) are missing too.',
    "missing_item": 'If those rows are about no item, leave them out with events.ignore_rows = "{item} is null". '
    "Else check events.item, and that the ids were not rounded (1.2E+17) as floats or in a spreadsheet.",
    "bad_time": "Check events.time and events.time_format, and events.timezone for a zone such as BST, CST or IST.",
    "unreadable_value": "Check the columns in [signals], and events.decimal.",
}
_MISSING = {
    "unknown_item": "are on items that the catalogue lacks",
    "item_without_text": "are on items without text",
    "impossible_value": "have a watch time or a duration that is no measurement",
    "undated": "have no real date, but one in 1970 or before",
}
_NO_EVENTS = ("excluded_user", "ignored_row")
_EXAMPLES = {
    "duplicate": "the same user, item and time as another row",
    "same_view": "another row of the same view",
    "taken_back": "a row that a later one takes back, or that later row",
    "excluded_user": "a user in events.exclude_users",
}
_FOR_THE_TERMINAL = ("examples", "unused", "notes", "mixed_units", "doubts")
_LOW_JOIN_RATE = 0.9


@dataclass
class LogSummary:
    events_read: int
    events_kept: int
    dropped: dict[str, int]
    users: int
    items: int
    signals: dict[str, int]
    first_time: str | None
    last_time: str | None
    join_rate: float | None
    shards: int
    opt_outs: dict[str, int] | None = None  # how many ids are listed, and how many matched
    examples: dict[str, str] = field(default_factory=dict)  # values from the log
    unused: list[Unused] = field(default_factory=list)  # with values from the log
    notes: list[str] = field(default_factory=list)
    mixed_units: str | None = None  # a refusal
    doubts: list[str] = field(default_factory=list)  # what the config must decide before a build

    def totals(self) -> dict[str, Any]:
        """Returns only the totals, which hold no value of the log and so may be stored."""
        return {name: value for name, value in vars(self).items() if name not in _FOR_THE_TERMINAL}

    def refusal(self, settings: Events) -> str | None:
        """Says why this log cannot be read, or returns None if it can."""
        if not self.events_read:
            return "The log is empty. Point events.path at files with rows."
        return self._too_many_bad_rows(settings) or self.mixed_units or self._nothing_to_learn()

    def undecided(self, settings: Events) -> list[str]:
        """Lists what the config must decide before a build, even though the log can be read."""
        return [*self.doubts, *decisions(self.unused), *filter(None, [self._too_much_missing(settings)])]

    def warnings(self) -> list[str]:
        if self.join_rate and self.join_rate < _LOW_JOIN_RATE:
            return [
                f"Only {self.join_rate:.1%} of the events join to an item; the rest are dropped. "
                "Check that the items cover the log, and that events.item and items.id hold the same ids.",
                *self.notes,
            ]
        return self.notes

    def _rows_meant(self) -> int:
        return self.events_read - sum(self.dropped.get(reason, 0) for reason in _NO_EVENTS)

    def _too_many_bad_rows(self, settings: Events) -> str | None:
        bad = {reason: count for reason, count in self.dropped.items() if reason in _BAD_ROW_FIXES}
        if sum(bad.values()) <= settings.max_bad_share * self._rows_meant():
            return None
        worst = max(bad, key=bad.__getitem__)
        return (
            f"{sum(bad.values()):,} of the log's {self.events_read:,} rows cannot be read, mostly as {worst}. "
            f"{_BAD_ROW_FIXES[worst].format(user=settings.user, item=settings.item)} "
            "`gist-data preview` shows an example; events.max_bad_share is the limit."
        )

    def _nothing_to_learn(self) -> str | None:
        if self.join_rate == 0:
            return "Events and items do not join. Check that events.item and items.id hold the same ids."
        if not self.events_kept and "no_signal" in self.dropped:
            return "No event meets any condition in [signals]. Check the conditions against the log's values."
        if not self.events_kept:
            commonest = max(self.dropped, key=self.dropped.__getitem__)
            return f"Every event was dropped, mostly as {commonest}. See `gist-data preview`."
        if not self.signals["explicit_positive"] + self.signals["implicit_positive"]:
            return "No event is positive, so nobody has an interest. Check the positive conditions in [signals]."
        return None

    def _too_much_missing(self, settings: Events) -> str | None:
        missing = {reason: self.dropped[reason] for reason in _MISSING if reason in self.dropped}
        rows = self._rows_meant() - self.dropped.get("private_item", 0) - self.dropped.get("not_a_user", 0)
        if sum(missing.values()) <= settings.max_missing_share * rows:
            return None
        causes = ", and ".join(f"{count:,} {_MISSING[reason]}" for reason, count in missing.items())
        accepted = np.ceil(100 * sum(missing.values()) / rows) / 100
        return (
            f"A release would leave out {sum(missing.values()) / rows:.0%} of the log's {rows:,} rows: {causes}. "
            f"Supply what is missing, or accept it with events.max_missing_share = {accepted:g}."
        )


def summarise(malformed_lines: list[str], shards: list[Cleaned]) -> LogSummary:
    dropped = sum((shard.dropped for shard in shards), Counter({"malformed_row": len(malformed_lines)}))
    examples = {"malformed_row": malformed_lines[0]} if malformed_lines else {}
    for reason, example in (pair for shard in shards for pair in shard.examples.items()):
        examples[reason] = min(examples.get(reason, example), example)
    signals = {signal: sum(shard.signals[number] for shard in shards) for number, signal in enumerate(SIGNALS)}
    kept, before_the_join = sum(signals.values()), (*_BAD_ROW_FIXES, *_NO_EVENTS, "undated")
    offered = kept + sum(count for reason, count in dropped.items() if reason not in before_the_join)
    times = [time for shard in shards for time in shard.first_and_last if time is not None]
    return LogSummary(
        events_read=kept + dropped.total(),
        events_kept=kept,
        dropped=dict(sorted((+dropped).items())),
        users=sum(shard.users for shard in shards),
        items=len(functools.reduce(np.union1d, (shard.item_keys for shard in shards), np.empty(0))),
        signals=signals,
        first_time=_iso(min(times)) if times else None,
        last_time=_iso(max(times)) if times else None,
        join_rate=1 - dropped["unknown_item"] / offered if offered else None,
        shards=len(shards),
        examples={reason: example for reason, example in (examples | _EXAMPLES).items() if dropped[reason]},
    )


def _iso(microseconds: int) -> str:
    epoch = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
    return (epoch + datetime.timedelta(microseconds=microseconds)).isoformat()
