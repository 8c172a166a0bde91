"""Does a model find a release's histories likelier than their twins?

A history and its twin are drawn alike, from the same items under the same ids. So whatever a model knows of the
platform, or of its other releases, favours neither.
"""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
from scipy.stats import ttest_1samp

from gist_data.evaluation.data.benchmark import Benchmark
from gist_data.evaluation.data.history import History
from gist_data.evaluation.profilers.shown import history_lines

FEWEST_COHORTS = 6
_EVENTS_A_PASSAGE = 16

Likelihoods = Callable[[Sequence[str]], Sequence[float | None]]  # each text's mean log-probability a token, if known


def likelihood_probe(public: Benchmark, twin: Benchmark, likelihoods: Likelihoods, *, count: int) -> dict[str, Any]:
    """A one-sided t-test over cohorts, whose histories are alike."""
    by_id = {case.history.id: case.history for case in public.cases}
    cases = twin.cases[:count]
    passages = [text for case in cases for text in _passages(public.title, by_id[case.history.id], case.history)]
    found = pd.Series(likelihoods(passages), dtype=float).to_numpy()
    differences = pd.Series(found[::2] - found[1::2], [case.cohort for case in cases]).dropna()
    by_cohort = differences.groupby(level=0).mean()
    return {
        "name": "likelihood",
        "asked": len(cases),
        "answered": len(differences),
        "difference": float(by_cohort.mean()) if len(by_cohort) else None,
        "p_value": _p_value(by_cohort) if len(by_cohort) >= FEWEST_COHORTS else 1.0,
        "is_informative": len(by_cohort) >= FEWEST_COHORTS and 2 * len(differences) >= len(cases),
    }


def _p_value(differences: pd.Series) -> float:
    if differences.std() < 1e-9:  # t is not defined, and only the signs speak
        return 0.5 ** len(differences) if differences.mean() > 1e-9 else 1.0
    return float(ttest_1samp(differences, 0, alternative="greater").pvalue)


def _passages(title: str, *pair: History) -> list[str]:
    """Of equal length, since later events are easier to predict."""
    events = min(_EVENTS_A_PASSAGE, *map(len, pair))
    return [f"The data set {title}, user_id {own.id}\n{history_lines(own.part(slice(events)))}" for own in pair]
