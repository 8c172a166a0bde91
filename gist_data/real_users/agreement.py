"""How far the oracle, and our score, agree with what users say of themselves."""

from collections.abc import Collection, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import rankdata

from gist_data.evaluation.data.benchmark import Benchmark
from gist_data.evaluation.intervals import clustered_interval
from gist_data.evaluation.judges.embedding import EmbeddingJudge
from gist_data.evaluation.tasks.interests.outcome import InterestsOutcome
from gist_data.evaluation.tasks.interests.protocols.base import Protocol

_RESAMPLES, _SHUFFLES = 1_000, 20

Stated = Mapping[str, frozenset[int]]  # categories, by the history's id


def categories_of(names: Collection[str], benchmark: Benchmark) -> dict[str, int | None]:
    """Returns each name's category, or None where it fits none. A parent's name fits several, and so none."""
    exact: dict[str, int | None] = {parent.casefold(): None for parent in benchmark.category_parents.values()}
    for number in benchmark.members:
        name, parent = benchmark.category_names[number], benchmark.category_parents[number]
        exact |= dict.fromkeys((name.casefold(), f"{parent} > {name}".casefold()), number)
    folded = {name: " ".join(name.casefold().split()) for name in names}
    free = sorted(name for name in folded if folded[name] not in exact)
    readings = EmbeddingJudge(benchmark.catalogue).read_names(free, benchmark) if free else []
    read = {name: reading.best if reading.is_close else None for name, reading in zip(free, readings, strict=True)}
    return {name: read[name] if name in read else exact[folded[name]] for name in folded}


def oracle_agreement(benchmark: Benchmark, stated: Stated) -> dict[str, Any]:
    """Returns the oracle's F1 with what users said, and its value by chance, with the answers shuffled."""
    oracles, said = [case.oracle for case in benchmark.cases], [stated[case.history.id] for case in benchmark.cases]
    agreements, rng = list(map(_f1, oracles, said)), np.random.default_rng(0)
    shuffled = (
        _f1(oracle, said[other])
        for _ in range(_SHUFFLES)
        for oracle, other in zip(oracles, rng.permutation(len(said)), strict=True)
    )
    return {
        "oracle_agreement": fmean(agreements),
        "oracle_agreement_interval": _interval(agreements),
        "oracle_agreement_by_chance": fmean(shuffled),
    }


def profile_table(
    protocol: Protocol[Any], stated: Stated, outcomes: Mapping[str, list[InterestsOutcome]]
) -> pd.DataFrame:
    """Returns a row for each user and model, with our `score` and the `agreement` of the profile's names with the
    user's.
    """
    scored = [(model, outcome) for model in outcomes for outcome in outcomes[model] if outcome.status != "error"]
    categories = categories_of(
        {claim.interest for _, outcome in scored for claim in outcome.claims}, protocol.benchmark
    )
    rows = []
    for model, outcome in scored:
        named = {categories[claim.interest] or claim.interest for claim in outcome.claims}
        user = outcome.user_id
        rows.append((user, model, protocol.score(outcome).score, named, _f1(named, stated[user])))
    return pd.DataFrame(rows, columns=["user", "model", "score", "named", "agreement"])


def correlation(profiles: pd.DataFrame) -> dict[str, Any]:
    """Returns Spearman's correlation, with a 95% interval from resampling users.

    Both are None where either side never varies.
    """
    pairs, rng = profiles[["score", "agreement"]].to_numpy(dtype=float), np.random.default_rng(0)
    if (spearman := _spearman(pairs)) is None:
        return {"spearman": None, "interval": None}
    user, users = pd.factorize(profiles["user"])
    times_drawn = (
        np.bincount(rng.integers(len(users), size=len(users)), minlength=len(users)) for _ in range(_RESAMPLES)
    )
    resampled = [_spearman(np.repeat(pairs, times[user], axis=0)) or 0 for times in times_drawn]
    return {"spearman": spearman, "interval": np.quantile(resampled, [0.025, 0.975]).tolist()}


def correlation_by_chance(profiles: pd.DataFrame, stated: Stated) -> float | None:
    """Returns the correlation with shuffled answers.

    It can lie above 0, since a model whose names fit categories scores higher and agrees more often with anyone.
    """
    user, users = pd.factorize(profiles["user"])
    rng = np.random.default_rng(0)
    found = []
    for _ in range(_SHUFFLES):
        others = rng.permutation(users)[user]
        agreements = [_f1(named, stated[other]) for named, other in zip(profiles["named"], others, strict=True)]
        found.append(_spearman(np.column_stack([profiles["score"], agreements])))
    if all(spearman is None for spearman in found):
        return None
    return fmean(spearman or 0 for spearman in found)


def model_row(model: str, profiles: pd.DataFrame, users: int) -> dict[str, Any]:
    of_model = profiles[profiles["model"] == model]
    row: dict[str, Any] = {"model": model, "users": len(of_model), "errors": users - len(of_model)}
    for name in ("score", "agreement"):
        row[name] = float(of_model[name].mean()) if len(of_model) else None
        row[f"{name}_interval"] = _interval(of_model[name].tolist()) if len(of_model) else None
    return row | correlation(of_model)


def _f1(found: Collection[int | str], stated: frozenset[int]) -> float:
    return 2 * len(stated.intersection(found)) / (len(found) + len(stated))


def _interval(values: Sequence[float]) -> list[float]:
    return clustered_interval(values, list(map(str, range(len(values)))))


def _spearman(pairs: NDArray) -> float | None:
    if len(pairs) < 2 or not np.ptp(pairs, axis=0).all():
        return None
    return float(np.corrcoef(rankdata(pairs, axis=0).T)[0, 1])
