"""Does a model find a release's histories likelier than their twins?

A history and its twin are drawn alike, from the same items under the same ids. So whatever a model knows of the
platform, or of its other releases, favours neither.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
from scipy.stats import ttest_1samp

from gist_data.evaluation.data.benchmark import Benchmark
from gist_data.evaluation.data.history import History
from gist_data.evaluation.profilers.shown import chunks, history_lines

FEWEST_COHORTS = 6
_EVENTS_A_PASSAGE = 16
_WANTED_PAIRS = 40  # of passages: where histories are few, more of each is read

Likelihoods = Callable[[Sequence[str]], Sequence[float | None]]  # each text's mean log-probability a token, if known


def likelihood_probe(public: Benchmark, twin: Benchmark, likelihoods: Likelihoods, *, count: int) -> dict[str, Any]:
    """Runs a one-sided t-test over cohorts, since the histories of one cohort are alike."""
    by_id = {case.history.id: case.history for case in public.cases}
    cases = twin.cases[:count]
    each = math.ceil(_WANTED_PAIRS / max(len(cases), 1))
    pairs = [
        (case.cohort, case.history.id, texts)
        for case in cases
        for texts in _passages(public.title, by_id[case.history.id], case.history, each)
    ]
    found = pd.Series(likelihoods([text for *_, texts in pairs for text in texts]), dtype=float).to_numpy()
    by_passage = pd.DataFrame([pair[:2] for pair in pairs], columns=["cohort", "history"])
    by_passage["difference"] = found[::2] - found[1::2]
    differences = by_passage.dropna().groupby(["cohort", "history"])["difference"].mean()
    by_cohort = differences.groupby("cohort").mean()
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


def _passages(title: str, public: History, twin: History, count: int) -> list[tuple[str, ...]]:
    """Returns pairs of passages. Both have the same length, since later events are easier to predict."""
    events = slice(min(count * _EVENTS_A_PASSAGE, len(public), len(twin)))
    public_passages = chunks(public.part(events), _EVENTS_A_PASSAGE)
    twin_passages = chunks(twin.part(events), _EVENTS_A_PASSAGE)
    return [
        tuple(f"The data set {title}, user_id {passage.id}\n{history_lines(passage)}" for passage in pair)
        for pair in zip(public_passages, twin_passages, strict=True)
    ]
