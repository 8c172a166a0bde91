"""Finds which cause lies behind an audit's warning in this build, and the setting and value that would help."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gist_data.audit.item_forecast import ItemForecast
from gist_data.synthesis.measure.accounting import members_needed
from gist_data.synthesis.participants import MAX_SAMPLED_EVENTS

_MEASURES_OF_CROWDING = (
    *("history_length", "category_mix", "category_cooccurrence", "interests_per_history", "active_days"),
    *("taste_within_categories", "taste_across_categories", "validity"),
)
_CROWDED = 0.1  # of the events
_TOO_LONG = 0.02  # of the members
_MEMBERS_TO_SPARE = 2  # times those needed, from which on the noise explains no warning
_WORTHWHILE_POPULARITY, _WORTHWHILE_CROWDING, _WORTHWHILE_NOISE = 0.03, 0.05, 1.3
_LARGER_LOGS = (2, 4, 8, 16, 32)
_FEWEST_CATEGORIES = 12


@dataclass(frozen=True)
class Change:
    """A change of the config, and the factors by which it would scale this build's figures."""

    words: str  # such as "Set cohorts.min_events = 5"
    members: float = 1
    rho: float = 1
    categories: float = 1
    periods: float = 1
    min_viewers: int | None = None


@dataclass(frozen=True)
class Circumstances:
    """What this build had to work with."""

    members: int
    categories: int
    periods: int
    rho: float  # of the whole fit, after any noise that the privacy audit added
    items: ItemForecast
    lengths: NDArray  # of sampled members' windows
    window_days: int | None  # None for a log with no times
    can_choose_categories: bool
    changes: list[Change]  # those that this log and config allow, with the most harmless first


def advice_for(measure: str, build: Circumstances, *, limit: float = 0) -> str:
    """`measure` is a name in the fidelity audit, or "validity". `limit` is how far item popularity may be off."""
    if measure == "item_popularity":
        return _for_popularity(build, limit)
    too_long = float(np.mean(build.lengths >= MAX_SAMPLED_EVENTS))
    if measure == "history_length" and too_long > _TOO_LONG:
        cause = f"A history holds {MAX_SAMPLED_EVENTS:,} events at most, and {_about(too_long)} of members have more."
        if build.window_days and build.window_days > 1:
            return f"{cause} Set window.days = {build.window_days // 2}, or list any bots in events.exclude_users."
        return f"{cause} List any bots in events.exclude_users."
    if measure in _MEASURES_OF_CROWDING and build.items.crowding() > _CROWDED:
        return _for_crowding(build)
    if _members_to_spare(build, Change("")) < _MEMBERS_TO_SPARE:
        return _for_noise(build)
    return (
        "For this measure the noise is not the cause, and no setting will help. Histories are simpler than your "
        "users in this respect, so check a gain that depends on it with `evaluate --real`."
    )


def _for_popularity(build: Circumstances, limit: float) -> str:
    items = build.items
    cause = f"Only {_about(items.coverage())} of the views are on items that stand clear of the noise."
    if not items.min_viewers:
        cause = "Most items have so few viewers that the noise hides how many."
    now = items.popularity_distance()
    # A public catalogue adds the rare items, but on real logs their weights were too noisy to help.
    for change in (change for change in build.changes if change.min_viewers != 0):
        if (then := _forecast(items, change).popularity_distance()) < now - _WORTHWHILE_POPULARITY:
            return f"{cause} {change.words}, which should lower this distance by about {now - then:.2f}."
    enough = (
        times for times in _LARGER_LOGS if replace(items, views=times * items.views).popularity_distance() < limit
    )
    times = next(enough, _LARGER_LOGS[-1])
    if items.min_viewers:
        cause += " items.min_viewers = 0 would release the others too, but with weights that are mostly noise."
    return f"{cause} No setting will help this measure: that takes a log with at least {times} times the users."


def _for_crowding(build: Circumstances) -> str:
    now = build.items.crowding()
    cause = (
        f"Too few items stand clear of the noise: {_about(now)} of members' events lie beyond half of what their "
        "category can offer, so histories run out of items."
    )
    for change in build.changes:
        if (then := _forecast(build.items, change).crowding()) < now - _WORTHWHILE_CROWDING:
            return f"{cause} {change.words}, which should bring that to {_about(then)}."
    return f"{cause} No setting will help: that takes a log with more users."


def _for_noise(build: Circumstances) -> str:
    now = _members_to_spare(build, Change(""))
    wanted = math.ceil(_MEMBERS_TO_SPARE * build.members / now / 100) * 100
    cause = f"The noise is large for this log: {build.categories} categories would need about {wanted:,} members."
    changes = list(build.changes)
    fewer = max(build.categories // 2, _FEWEST_CATEGORIES)
    if build.can_choose_categories and fewer < build.categories:
        changes.append(Change(f"Set taxonomy.categories = {fewer}", categories=fewer / build.categories))
    best = max(changes, key=lambda change: _members_to_spare(build, change), default=Change(""))
    gain = _members_to_spare(build, best) / now
    if gain < _WORTHWHILE_NOISE:
        return f"{cause} No setting will help: that takes a larger log."
    return f"{cause} {best.words}, which does as much as {gain:.1f} times the members."


def _members_to_spare(build: Circumstances, change: Change) -> float:
    """Returns the members as a multiple of those needed."""
    categories, periods = round(build.categories * change.categories), round(build.periods * change.periods)
    return (
        build.members * change.members / members_needed(build.rho * change.rho, categories=categories, periods=periods)
    )


def _forecast(items: ItemForecast, change: Change) -> ItemForecast:
    return replace(
        items,
        sigma=items.sigma / math.sqrt(change.rho),
        min_viewers=items.min_viewers if change.min_viewers is None else change.min_viewers,
    )


def _about(share: float) -> str:
    """Rounds to a twentieth, since advice is published."""
    return f"about {max(round(20 * share), 1) / 20:.0%}" if share > 0.025 else "under 3%"
