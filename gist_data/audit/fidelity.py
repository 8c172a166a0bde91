"""The fidelity audit: how far histories lie from control users, beside how far as many real users lie from them.

Every user and history weighs the same.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gist_data.audit.sides import FEWEST_USERS, Side, Sides
from gist_data.evidence import SIGNALS, EvidenceRule

_MAX_HISTORIES = 1_000
_REAL_SAMPLES = 20
_CHARTED_CATEGORIES = 30
_PAIRED_CATEGORIES = 200
_MIX_TOLERANCE, _TOLERANCE, _INTERESTS_TOLERANCE = 0.03, 0.05, 0.2


@dataclass(frozen=True)
class _Measure:
    name: str
    unit: str
    describe: Callable[[Side], NDArray]  # one row an owner
    distance: Callable[[NDArray, NDArray], float]
    tolerance: float = _TOLERANCE


def audit_fidelity(
    sides: Sides,
    rule: EvidenceRule,
    rng: np.random.Generator,
    *,
    viewers: NDArray,
    names: dict[int, str],
    has_times: bool,
) -> dict[str, Any]:
    """`viewers` counts each item's viewers outside the control, by the sides' numbers for items."""
    if len(sides.control) < FEWEST_USERS:
        return {
            "verdict": "not_measured",
            "reason": "The control has too few users to compare with.",
            "measures": {},
            "charts": [],
        }
    histories = sides.histories.first(_MAX_HISTORIES)
    size = min(len(histories), len(sides.members))
    samples = [rng.choice(len(sides.members), size, replace=False) for _ in range(_REAL_SAMPLES)]
    results, described = {}, {}
    for measure in _measures(sides, rule, viewers, has_times):
        control, members, synthetic = (measure.describe(side) for side in (sides.control, sides.members, histories))
        distance = measure.distance(synthetic, control)
        by_chance = [measure.distance(members[rows], control) for rows in samples]
        limit = max(float(np.mean(by_chance)) + measure.tolerance, float(np.quantile(by_chance, 0.95)))
        if measure.name == "interests_per_history":
            limit = max(measure.tolerance, float(np.quantile(by_chance, 0.95)))
        results[measure.name] = {
            "unit": measure.unit,
            "synthetic": distance,
            "real_sample": float(np.mean(by_chance)),
            "limit": limit,
            "verdict": "pass" if distance <= limit else "warn",
        }
        described[measure.name] = control, synthetic
    real_interests, drawn_interests = (float(counts.mean()) for counts in described["interests_per_history"])
    results["interests_per_history"] |= {"real_mean": real_interests, "synthetic_mean": drawn_interests}
    far = [name.replace("_", " ") for name, result in results.items() if result["verdict"] == "warn"]
    hint = (
        " Rare items are never released, and weights are noised, which tilts popularity."
        if "item popularity" in far
        else ""
    )
    return {
        "verdict": "warn" if far else "pass",
        "reason": f"Further from real users than chance explains: {', '.join(far)}.{hint}"
        if far
        else "Every measure is within its limit.",
        "measures": results,
        "charts": _charts(described, [names[number] for number in histories.category_ids.tolist()]),
    }


def _measures(sides: Sides, rule: EvidenceRule, viewers: NDArray, has_times: bool) -> list[_Measure]:
    interests = {}

    def interests_of(side: Side) -> NDArray:
        if id(side) not in interests:
            interests[id(side)] = side.interests(rule)
        return interests[id(side)]

    paired = np.argsort(-interests_of(sides.members).sum(axis=0), kind="stable")[:_PAIRED_CATEGORIES]
    sure_views = viewers[sides.members.item[sides.members.is_sure]]
    popularity_edges = np.unique(np.quantile(sure_views, [0.2, 0.4, 0.6, 0.8], method="lower"))

    def popularity(side: Side) -> NDArray:
        """Among the items with a sure label. Owners with none get a row of zeros, which the others make up for."""
        counts = viewers[side.item] + (side is sides.control)  # a member counts among an item's viewers, so they do too
        bands = len(popularity_edges) + 1
        shares = _shares(side, np.where(side.is_sure, np.searchsorted(popularity_edges, counts), bands), bands + 1)
        sure_share = 1 - shares[:, bands:]
        return shares[:, :bands] / np.maximum(sure_share * np.mean(sure_share > 0), 1e-9)

    variation, ks = "total variation", "Kolmogorov-Smirnov"
    measures = [
        _Measure(
            "category_mix",
            variation,
            lambda side: _shares(side, side.category, len(side.category_ids)),
            _variation,
            _MIX_TOLERANCE,
        ),
        _Measure(
            "signal_mix", variation, lambda side: _shares(side, side.signal, len(SIGNALS)), _variation, _MIX_TOLERANCE
        ),
        _Measure(
            "signal_mix_within_categories",
            variation,
            lambda side: side.counts / side.lengths[:, None, None],
            _variation_within,
        ),
        _Measure(
            "category_cooccurrence",
            variation,
            lambda side: interests_of(side)[:, paired].astype(np.float32),
            _variation_of_pairs,
        ),
        _Measure("history_length", ks, lambda side: side.lengths, _kolmogorov_smirnov),
        _Measure(
            "interests_per_history",
            "relative gap",
            lambda side: interests_of(side).sum(axis=1),
            _relative_gap,
            _INTERESTS_TOLERANCE,
        ),
        _Measure("item_popularity", variation, popularity, _variation),
    ]
    if has_times:
        measures += [
            _Measure("active_days", ks, _active_days, _kolmogorov_smirnov),
            _Measure(
                "hour_of_day", variation, lambda side: _shares(side, side.second % 86_400 // 3_600, 24), _variation
            ),
        ]
    return measures


def _shares(side: Side, bins: NDArray, count: int) -> NDArray:
    return (
        np.bincount(side.owner.astype(np.int64) * count + bins, minlength=len(side) * count).reshape(-1, count)
        / side.lengths[:, None]
    )


def _active_days(side: Side) -> NDArray:
    return np.bincount(
        side.owner, (np.diff(side.owner, prepend=-1) != 0) | (np.diff(side.second // 86_400, prepend=0) != 0)
    )


def _variation(first: NDArray, second: NDArray) -> float:
    return float(np.abs(first.mean(axis=0) - second.mean(axis=0)).sum() / 2)


def _variation_within(first: NDArray, second: NDArray) -> float:
    """Each category's own distance, weighted by its real share."""
    means = [side.mean(axis=0) for side in (first, second)]
    mixes = [mean / np.maximum(mean.sum(axis=1, keepdims=True), 1e-12) for mean in means]
    return float(means[1].sum(axis=1) @ np.abs(mixes[0] - mixes[1]).sum(axis=1) / 2)


def _variation_of_pairs(first: NDArray, second: NDArray) -> float:
    pairs = [np.triu(side.T @ side, k=1) for side in (first, second)]
    return _variation(*((counts / max(counts.sum(), 1))[None] for counts in pairs))


def _kolmogorov_smirnov(first: NDArray, second: NDArray) -> float:
    from scipy.stats import ks_2samp  # slow to import

    return float(ks_2samp(first, second, method="asymp").statistic)


def _relative_gap(first: NDArray, second: NDArray) -> float:
    return float(abs(first.mean() - second.mean()) / max(second.mean(), 1e-9)) if second.any() else float(first.any())


def _charts(described: dict[str, tuple[NDArray, NDArray]], category_names: list[str]) -> list[dict[str, Any]]:
    """Bins come from the histories, so none marks a real outlier."""

    def chart(title: str, labels: list[str], real: NDArray, synthetic: NDArray) -> dict[str, Any]:
        return {
            "title": title,
            "labels": labels,
            "real": real.tolist(),
            "synthetic": synthetic.tolist(),
        }

    def means(name: str) -> list[NDArray]:
        return [side.mean(axis=0) for side in described[name]]

    def histogram(name: str, title: str) -> dict[str, Any]:
        real, synthetic = described[name]
        low, high = np.quantile(synthetic, [0.02, 0.95]) + 1
        spacing = np.geomspace if high > 40 else np.linspace
        tops = np.unique(np.round(spacing(low, high, 8) - 1).astype(int))
        labels = [
            f"≤{tops[0]}",
            *(f"{a + 1}–{b}" if a + 1 < b else str(b) for a, b in pairwise(tops)),
            f">{tops[-1]}",
        ]
        shares = [
            np.bincount(np.searchsorted(tops, side), minlength=len(labels)) / len(side) for side in (real, synthetic)
        ]
        return chart(title, labels, *shares)

    real, synthetic = means("category_mix")
    largest = np.argsort(-synthetic, kind="stable")[:_CHARTED_CATEGORIES]
    bands = len(means("item_popularity")[0])
    charts = [
        chart("Category mix", [category_names[index] for index in largest], real[largest], synthetic[largest]),
        chart("Signal mix", [signal.replace("_", " ") for signal in SIGNALS], *means("signal_mix")),
        histogram("history_length", "Events in a history"),
        histogram("interests_per_history", "Interests in a history"),
        chart(
            "Item popularity",
            ["least watched", *[f"band {n}" for n in range(2, bands)], "most watched"],
            *means("item_popularity"),
        ),
    ]
    if "hour_of_day" in described:
        charts += [
            histogram("active_days", "Active days"),
            chart("Hour of day (UTC)", list(map(str, range(24))), *means("hour_of_day")),
        ]
    return charts
