"""Guesses the signals from flags, actions, a rating and watch times, with the rows and columns that give none."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from gist_data.engine.warehouse import literal
from gist_data.onboarding.guessing.amounts import Watching, guess_rating, guess_watching
from gist_data.onboarding.guessing.sampling import WHOLE_LOG, Sample
from gist_data.sources.conditions import column_in_sql
from gist_data.sources.meaning.names import Meaning, is_context, marks_no_choice, meaning_of, taken_back_by, words_of
from gist_data.sources.meaning.profiles import MOST_ACTIONS

_NAMED_LIKE_AN_ACTION = r"(action|event|interaction|behaviou?r|activity|feedback|reaction|signal)( (type|name))?|type"
_OF_ONE_VIEW = r"like|fav|skip|complet|finish"  # unlike `subscribed` or `blocked`, which a user can be
_ORDER = ("explicit_negative", "explicit_positive", "implicit_positive", "implicit_negative")
_NEARLY_ALL = 0.9

_ByMeaning = dict[Meaning | None, list[str]]


@dataclass
class Guess:
    signals: dict[str, str] = field(default_factory=dict)
    watching: Watching | None = None
    action: str | None = None
    undo: dict[str, list[str]] = field(default_factory=dict)
    idle_actions: list[str] = field(default_factory=list)  # whose rows say nothing of an item
    ignored_rows: list[str] = field(default_factory=list)  # conditions
    ignored_columns: list[str] = field(default_factory=list)

    def settings(self) -> dict[str, object]:
        """Returns the settings of [events] that the guess needs."""
        rows = list(self.ignored_rows)
        if self.idle_actions:
            rows.append(self.is_any_of(self.idle_actions))
        found = {
            "action": self.action,
            "undo": self.undo,
            "ignore_rows": " or ".join(rows),
            "ignore": self.ignored_columns,
        }
        return {name: value for name, value in found.items() if value}

    def is_any_of(self, actions: list[str]) -> str:
        return f"{column_in_sql(str(self.action))} in ({', '.join(map(literal, sorted(actions)))})"


def guess_signals(sample: Sample, to_do: list[str], *, time: str | None) -> Guess:
    guess = Guess()
    flags, actions = _flags(sample, guess, to_do, time), _actions(sample, guess)
    conditions: dict[str, list[str]] = {signal: [] for signal in _ORDER}
    conditions["explicit_negative"] += flags[Meaning.DISLIKE]
    conditions["explicit_positive"] += flags[Meaning.LIKE]
    conditions["implicit_positive"] += flags[Meaning.FINISH]
    conditions["implicit_negative"] += flags[Meaning.SKIP]

    rating = guess_rating(sample, to_do)
    is_mostly_rated = False
    if rating:
        rating_column, by_rating = rating
        is_mostly_rated = sample.profiles[rating_column].filled_share > _NEARLY_ALL
        for signal, condition in by_rating.items():
            conditions[signal].append(condition)
    skips = [action for action in actions[Meaning.SKIP] if not re.search(r"impression|shown", action.lower())]
    # Where the log itself names views and skips, or rates nearly every row, a cut-off of ours would say less.
    if not (skips and actions[Meaning.VIEW]) and not is_mostly_rated:
        guess.watching = guess_watching(sample, to_do)
    watching = guess.watching
    if watching:
        if watching.is_relative or not (flags[Meaning.FINISH] or actions[Meaning.FINISH]):
            conditions["implicit_positive"].append(watching.positive)
        conditions["implicit_negative"].append(watching.negative)
        if watching.too_long:
            guess.ignored_rows.append(watching.too_long)

    # That a view began says least, so it counts only where nothing says how the view went.
    views = actions[Meaning.FINISH]
    if watching and watching.is_relative:
        views = [action for action in views if not re.search(r"\bend", words_of(action))]  # which any view does
    if not (watching or views or flags[Meaning.FINISH]):
        views = actions[Meaning.VIEW] or actions[Meaning.PROGRESS]
        conditions["implicit_positive"] += flags[Meaning.VIEW]
        if views:
            guess.undo |= dict.fromkeys(skips, views)
    else:
        guess.ignored_columns += [column for column in sample.profiles if column_in_sql(column) in flags[Meaning.VIEW]]
    named = (actions[Meaning.DISLIKE], actions[Meaning.LIKE], views, actions[Meaning.SKIP])
    for signal, names in zip(_ORDER, named, strict=True):
        if names:
            conditions[signal].append(guess.is_any_of(names))

    guess.signals = {signal: " or ".join(parts) for signal, parts in conditions.items() if parts}
    overruling = list(flags[Meaning.SKIP])
    if skips and watching:
        overruling.append(guess.is_any_of(skips))
    for signal, unless in (("explicit_positive", flags[Meaning.UNDO]), ("implicit_positive", overruling)):
        if signal in guess.signals and unless:
            guess.signals[signal] = f"{_grouped(guess.signals[signal])} and {_none_of(unless)}"
    if not {"explicit_positive", "implicit_positive"} & guess.signals.keys():
        guess.signals["implicit_positive"] = _none_of(list(guess.signals.values())) if guess.signals else "true"
        to_do.append(
            "No column looks like a like, a rating or a watch time, so plain events count as implicit positives. "
            "Edit [signals]."
        )
    return guess


def _flags(sample: Sample, guess: Guess, to_do: list[str], time: str | None) -> _ByMeaning:
    """Returns SQL for the flags that are signals, by what they mean.

    A time that only some rows have, such as `liked_at`, counts as a flag.
    """
    flags: _ByMeaning = defaultdict(list)
    for column, profile in sample.profiles.items():
        if profile.is_flag or sample.table.types[column] == "BOOLEAN":
            is_set, set_share = column_in_sql(column), profile.set_share
        elif column != time and profile.holds_dates and profile.filled_share < _NEARLY_ALL:
            is_set, set_share = f"{column_in_sql(column)} is not null", profile.filled_share
        else:
            continue
        meaning, is_no_choice = meaning_of(column.rpartition(".")[2]), marks_no_choice(column)
        is_an_opinion = meaning in (Meaning.LIKE, Meaning.DISLIKE) or bool(re.search(r"like|fav|save", column.lower()))
        if is_no_choice is not None and not is_an_opinion:
            if set_share != is_no_choice:  # otherwise no row would be left
                guess.ignored_rows.append(is_set if is_no_choice else f"not {is_set}")
        elif meaning in (None, Meaning.NOISE, Meaning.PROGRESS):
            if not is_context(column) and profile.is_flag and (meaning or sample.describes_the_item(column)):
                guess.ignored_columns.append(column)
        elif is_context(column) or (not re.search(_OF_ONE_VIEW, column.lower()) and sample.describes_the_user(column)):
            to_do.append(f"'{column}' seems to describe the user or the purchase, so it is no signal.")
            if not is_context(column):
                guess.ignored_columns.append(column)
        else:
            flags[meaning].append(is_set)
    return flags


def _action_column(sample: Sample) -> str | None:
    """Finds the column that names each row's action, by its name and by how many known actions it holds."""
    ranks = {}
    for column, profile in sample.profiles.items():
        if sample.table.types[column].endswith("]") or is_context(column):
            continue
        is_named_so = bool(re.fullmatch(_NAMED_LIKE_AN_ACTION, words_of(column.rpartition(".")[2])))
        known_meanings = 0
        if len(profile.counts) <= MOST_ACTIONS:
            known_meanings = len({meaning_of(value) for value in profile.counts} - {None})
        if (is_named_so and known_meanings) or len(profile.meanings - {Meaning.NOISE}) > 1:
            ranks[column] = is_named_so, known_meanings
    return max(ranks, key=ranks.__getitem__, default=None)


def _actions(sample: Sample, guess: Guess) -> _ByMeaning:
    """Returns the log's actions by what they mean. It also notes their column in the guess, and what undoes what."""
    actions: _ByMeaning = defaultdict(list)
    guess.action = _action_column(sample)
    if guess.action is None:
        return actions
    table = sample.table
    name = table.text(guess.action)
    counts = table.database.rows(
        f"select min({name}), count({table.id(sample.item)}) from {WHOLE_LOG} where {name} is not null "
        f"and not {table.is_blank()} group by lower({name}) order by count(*) desc, 1 limit {MOST_ACTIONS}"
    )
    for action, with_an_item in counts:
        if not with_an_item or meaning_of(action) is Meaning.NOISE:
            guess.idle_actions.append(action)
        else:
            actions[meaning_of(action)].append(action)
    opinions = [*actions[Meaning.LIKE], *actions[Meaning.DISLIKE]]
    for undoing in actions[Meaning.UNDO]:
        if undone := taken_back_by(undoing, opinions):
            guess.undo[undoing] = undone
        elif not opinions:
            guess.idle_actions.append(undoing)
    return actions


def _none_of(conditions: list[str]) -> str:
    """Returns SQL that holds where none of the conditions does, even where they are null."""
    joined = " or ".join(conditions)
    return f"({joined}) is not true" if " " in joined else f"{joined} is not true"


def _grouped(condition: str) -> str:
    return f"({condition})" if " or " in condition else condition
