"""The fidelity audit: how far histories lie from control users, beside how far as many real users lie from them.

Every user and history weighs the same.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gist_data.audit.coherence import Wording, audit_coherence
from gist_data.audit.comparison import chart, compare, histogram
from gist_data.audit.item_forecast import POPULARITY_QUANTILES
from gist_data.audit.sides import FEWEST_USERS, Side, Sides
from gist_data.evidence import SIGNALS, EvidenceRule
from gist_data.synthesis.model import DAY, HOUR

_MAX_HISTORIES = 1_000
_CHARTED_CATEGORIES = 30
_PAIRED_CATEGORIES = 200
_TOLERANCE = 0.05
_MIX_TOLERANCE = 0.03  # for the mixes of categories and of signals
_INTERESTS_TOLERANCE = 0.2  # a relative gap


@dataclass(frozen=True)
class _Measure:
    name: str
    unit: str
    describe: Callable[[Side], NDArray]  # returns one row for each owner
    distance: Callable[[NDArray, NDArray], float]
    tolerance: float = _TOLERANCE


def audit_fidelity(
    sides: Sides,
    rule: EvidenceRule,
    rng: np.random.Generator,
    *,
    viewers: NDArray,
    names: dict[int, str],
    wording: Wording,
    has_times: bool,
    next_sides: Sides | None = None,
) -> dict[str, Any]:
    """`viewers` counts each item's viewers outside the control, by the sides' numbers for items."""
    if len(sides.control) < FEWEST_USERS:
        return {
            "verdict": "not_measured",
            "reason": "The control has too few users to compare with.",
            "measures": {},
            "charts": [],
        }
    sides = replace(sides, histories=sides.histories.first(_MAX_HISTORIES))
    results = {}
    described = {}
    for measure in _measures(sides, rule, viewers, has_times):
        control, members, synthetic = map(measure.describe, (sides.control, sides.members, sides.histories))
        results[measure.name] = {"unit": measure.unit} | compare(
            control,
            members,
            synthetic,
            measure.distance,
            rng,
            tolerance=measure.tolerance,
            is_beyond_chance=measure.name != "interests_per_history",
        )
        described[measure.name] = control, synthetic
    real_interests, drawn_interests = (float(counts.mean()) for counts in described["interests_per_history"])
    results["interests_per_history"] |= {"real_mean": real_interests, "synthetic_mean": drawn_interests}
    coherence, coherence_charts = audit_coherence(sides, next_sides, wording, rule, rng)
    results |= coherence
    too_far = [name.replace("_", " ") for name, result in results.items() if result["verdict"] == "warn"]
    return {
        "verdict": "warn" if too_far else "pass",
        "reason": _reason(too_far),
        "measures": results,
        "charts": _charts(described, [names[number] for number in sides.histories.category_ids.tolist()]),
        "coherence_charts": coherence_charts,
    }


def _reason(too_far: list[str]) -> str:
    if not too_far:
        return "Every measure is within its limit."
    return f"Further from real users than chance explains: {', '.join(too_far)}. The report gives the cause."


def _measures(sides: Sides, rule: EvidenceRule, viewers: NDArray, has_times: bool) -> list[_Measure]:
    interests = {}

    def interests_of(side: Side) -> NDArray:
        if id(side) not in interests:
            interests[id(side)] = side.interests(rule)
        return interests[id(side)]

    paired = np.argsort(-interests_of(sides.members).sum(axis=0), kind="stable")[:_PAIRED_CATEGORIES]
    sure_views = viewers[sides.members.item[sides.members.is_sure]]
    popularity_edges = np.unique(np.quantile(sure_views, POPULARITY_QUANTILES, method="lower"))

    def popularity(side: Side) -> NDArray:
        """Returns shares by band among sure items. An owner with none gets zeros, which the others make up for."""
        counts = viewers[side.item]
        if side is sides.control:
            counts = counts + 1  # a member counts among an item's viewers, so a control user must too
        bands = len(popularity_edges) + 1
        shares = _shares(side, np.where(side.is_sure, np.searchsorted(popularity_edges, counts), bands), bands + 1)
        sure_share = 1 - shares[:, bands:]
        return shares[:, :bands] / np.maximum(sure_share * np.mean(sure_share > 0), 1e-9)

    def category_mix(side: Side) -> NDArray:
        return _shares(side, side.category, len(side.category_ids))

    def signal_mix(side: Side) -> NDArray:
        return _shares(side, side.signal, len(SIGNALS))

    def signals_by_category(side: Side) -> NDArray:
        return side.counts / side.lengths[:, None, None]

    def paired_interests(side: Side) -> NDArray:
        return interests_of(side)[:, paired].astype(np.float32)

    def interest_counts(side: Side) -> NDArray:
        return interests_of(side).sum(axis=1)

    variation = "total variation"
    ks = "Kolmogorov-Smirnov"
    measures = [
        _Measure("category_mix", variation, category_mix, _variation, _MIX_TOLERANCE),
        _Measure("signal_mix", variation, signal_mix, _variation, _MIX_TOLERANCE),
        _Measure("signal_mix_within_categories", variation, signals_by_category, _variation_within),
        _Measure("category_cooccurrence", variation, paired_interests, _variation_of_pairs),
        _Measure("history_length", ks, lambda side: side.lengths, _kolmogorov_smirnov),
        _Measure("interests_per_history", "relative gap", interest_counts, _relative_gap, _INTERESTS_TOLERANCE),
        _Measure("item_popularity", variation, popularity, _variation),
    ]
    if has_times:
        measures += [
            _Measure("active_days", ks, _active_days, _kolmogorov_smirnov),
            _Measure("hour_of_day", variation, _hour_shares, _variation),
        ]
    return measures


def _shares(side: Side, bins: NDArray, count: int) -> NDArray:
    """Returns the share of each owner's events in each of `count` bins."""
    cells = side.owner.astype(np.int64) * count + bins
    return np.bincount(cells, minlength=len(side) * count).reshape(-1, count) / side.lengths[:, None]


def _hour_shares(side: Side) -> NDArray:
    return _shares(side, side.second % DAY // HOUR, 24)


def _active_days(side: Side) -> NDArray:
    is_new_owner = np.diff(side.owner, prepend=-1) != 0
    is_new_day = np.diff(side.second // DAY, prepend=0) != 0
    return np.bincount(side.owner, is_new_owner | is_new_day)


def _variation(first: NDArray, second: NDArray) -> float:
    return float(np.abs(first.mean(axis=0) - second.mean(axis=0)).sum() / 2)


def _variation_within(first: NDArray, second: NDArray) -> float:
    """Averages the distance within each category, weighted by the category's real share."""
    means = [side.mean(axis=0) for side in (first, second)]
    mixes = [mean / np.maximum(mean.sum(axis=1, keepdims=True), 1e-12) for mean in means]
    return float(means[1].sum(axis=1) @ np.abs(mixes[0] - mixes[1]).sum(axis=1) / 2)


def _variation_of_pairs(first: NDArray, second: NDArray) -> float:
    def pair_shares(interests: NDArray) -> NDArray:
        counts = np.triu(interests.T @ interests, k=1)
        return (counts / max(counts.sum(), 1))[None]

    return _variation(pair_shares(first), pair_shares(second))


def _kolmogorov_smirnov(first: NDArray, second: NDArray) -> float:
    from scipy.stats import ks_2samp  # slow to import

    return float(ks_2samp(first, second, method="asymp").statistic)


def _relative_gap(first: NDArray, second: NDArray) -> float:
    if not second.any():
        return float(first.any())
    return float(abs(first.mean() - second.mean()) / max(second.mean(), 1e-9))


def _charts(described: dict[str, tuple[NDArray, NDArray]], category_names: list[str]) -> list[dict[str, Any]]:
    def means(name: str) -> list[NDArray]:
        return [side.mean(axis=0) for side in described[name]]

    real, synthetic = means("category_mix")
    largest = np.argsort(-synthetic, kind="stable")[:_CHARTED_CATEGORIES]
    bands = len(means("item_popularity")[0])
    charts = [
        chart("Category mix", [category_names[index] for index in largest], real[largest], synthetic[largest]),
        chart("Signal mix", [signal.replace("_", " ") for signal in SIGNALS], *means("signal_mix")),
        histogram("Events in a history", *described["history_length"]),
        histogram("Interests in a history", *described["interests_per_history"]),
        chart(
            "Item popularity",
            ["least watched", *[f"band {n}" for n in range(2, bands)], "most watched"],
            *means("item_popularity"),
        ),
    ]
    if "hour_of_day" in described:
        charts += [
            histogram("Active days", *described["active_days"]),
            chart("Hour of day (UTC)", list(map(str, range(24))), *means("hour_of_day")),
        ]
    return charts
