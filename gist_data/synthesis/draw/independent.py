"""Draws any number of independent histories from a noisy fit."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.special import gammaincinv, ndtr

from gist_data.evidence import UNASSIGNED, EvidenceRule
from gist_data.storage.keys import Key
from gist_data.synthesis.draw.events import TWIN_HISTORIES, Drawn, events_of, history_ids
from gist_data.synthesis.draw.roles import choose, mend_interests, spread_events
from gist_data.synthesis.noisy_statistics import NoisyTastes, NoisyWindow, likes_group
from gist_data.synthesis.statistics import LIKED, SHUNNED, STRAY, Rhythm, Setting, normalised

_CELLS_A_BLOCK = 500_000
_HABITS = 2_000
_RAKING_ROUNDS = 20

Traits = dict[str, NDArray]


@dataclass(frozen=True)
class NoisyFit:
    seed: str
    tastes: NoisyTastes
    settings: list[Setting]  # by period
    rule: EvidenceRule
    has_times: bool


def draw_independent_histories(fit: NoisyFit, count: int, key: Key) -> Drawn:
    """Each history is a cohort of its own, so that splits and intervals go by history."""
    rng = key.rng("history ids", fit.seed)
    ids, traits = history_ids(count), _draw_traits(fit.tastes, count, rng)
    cohorts = rng.choice(len(fit.tastes.cohort_shares), count, p=fit.tastes.cohort_shares)
    twin = slice(TWIN_HISTORIES)
    twin_traits = [{name: values[twin] for name, values in traits[0].items()}]
    return Drawn(
        histories=pa.table(
            {
                "history_id": ids,
                "cohort": np.arange(count),
                "segment": pa.array(fit.tastes.cohort_segments, pa.string()).take(cohorts),
            }
        ),
        events=_draw_events(fit, ids, cohorts, traits, key.rng("history_events", fit.seed)),
        twin_events=_draw_events(fit, ids[twin], cohorts[twin], twin_traits, key.rng("twin_events", fit.seed)),
        canary=key.derive("canary", fit.seed)[:32],
    )


def _draw_traits(tastes: NoisyTastes, count: int, rng: np.random.Generator) -> list[Traits]:
    scores = rng.normal(size=(count, len(tastes.correlations))) @ np.linalg.cholesky(tastes.correlations).T
    ranks = iter(ndtr(scores).T)
    return [{name: own.quantiles(next(ranks)) for name, own in window.traits.items()} for window in tastes.windows]


def _draw_events(
    fit: NoisyFit, ids: pa.Array, cohorts: NDArray, traits: list[Traits], rng: np.random.Generator
) -> pa.Table:
    tastes, category_ids = fit.tastes, np.array(fit.tastes.category_ids)
    cells: list[list[NDArray]] = [[] for _ in traits]
    rates = [_like_rates(window, tastes) * (category_ids != UNASSIGNED) for window in tastes.windows]
    step = max(_CELLS_A_BLOCK // len(category_ids), 1)
    for rows in (slice(start, start + step) for start in range(0, len(cohorts), step)):
        style_luck = rng.random((len(cohorts[rows]), 4))
        was_liked = np.zeros((len(style_luck), len(category_ids)), dtype=bool)
        for period, own in enumerate(traits):
            window, block = tastes.windows[period], {name: values[rows] for name, values in own.items()}
            is_kept = was_liked & (rng.random(was_liked.shape) < tastes.persistence)
            fresh_rates = rates[period][cohorts[rows]] * np.where(was_liked, 1e-6, 1)
            was_liked = choose(fresh_rates, block["likes"], rng, first=is_kept & (fresh_rates > 0))
            counts = _draw_counts(fit, window, block, was_liked, style_luck, rng)
            numbers = np.arange(counts[0].size, dtype=np.int32)
            cells[period] += [rng.permutation(np.repeat(numbers, history.ravel())) for history in counts]
    habits = _draw_traits(tastes, _HABITS, rng)
    return pa.concat_tables(
        events_of(
            cells[period],
            ids,
            category_ids,
            fit.settings[period],
            rhythm=_rhythm(tastes.windows[period], habits[period]) if fit.has_times else None,
            repeat_share=tastes.windows[period].repeat_share,
            rng=rng,
        )
        for period in range(len(traits))
    )


def _draw_counts(
    fit: NoisyFit, window: NoisyWindow, traits: Traits, is_liked: NDArray, style_luck: NDArray, rng: np.random.Generator
) -> NDArray:
    shares = np.array(window.category_shares)
    is_shunned = choose(shares[SHUNNED] * ~is_liked, traits["dislikes"], rng)
    signal_mix = np.array(window.signal_shares).sum(axis=1)[likes_group(traits["likes"])]
    shape = fit.tastes.style_evenness * signal_mix + 1e-3
    styles = gammaincinv(shape, style_luck) / shape + 1e-9
    counts = spread_events(window, traits["events"], is_liked, is_shunned, styles, shares[STRAY], rng)
    mend_interests(counts, is_liked, shares[STRAY], fit.rule, rng)
    return counts


def _like_rates(window: NoisyWindow, tastes: NoisyTastes) -> NDArray:
    """The cohorts' likes, scaled to add up to the population's, which are measured more surely."""
    rates, wanted = np.array(window.cohort_likes), normalised(np.array(window.category_shares[LIKED]))
    for _ in range(_RAKING_ROUNDS):
        rates = normalised(rates * wanted / np.maximum(tastes.cohort_shares @ rates, 1e-12), axis=1)
    return rates


def _rhythm(window: NoisyWindow, traits: Traits) -> Rhythm:
    habits = np.column_stack([traits[name] for name in ("events", "active_days", "sessions")])
    days, hours, gaps = map(np.array, (window.days, window.hours, window.gaps))
    return Rhythm(days, hours, gaps, habits[np.argsort(habits[:, 0], kind="stable")])
