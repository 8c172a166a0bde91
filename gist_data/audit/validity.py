"""The validity audit: do profilers score and rank on histories as they do on real users?"""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gist_data.audit.flawed_profilers import flawed_profilers
from gist_data.audit.sides import FEWEST_USERS, Side, Sides
from gist_data.config import Config
from gist_data.engine.warehouse import Warehouse
from gist_data.evaluation.data.benchmark import Benchmark
from gist_data.evaluation.judges.embedding import EmbeddingJudge
from gist_data.evaluation.tasks.interests.baselines import BASELINES, Baselines
from gist_data.evidence import EvidenceRule
from gist_data.llm.chat import Chat
from gist_data.real_users.histories import ItemBenchmarks, scorable_items
from gist_data.real_users.panel import panel_scores
from gist_data.release.remedies import MAX_MEAN_GAP, MIN_RANK_AGREEMENT
from gist_data.text.embeddings import Embedder

_HISTORIES_A_SIDE, _EVENTS_A_HISTORY = 200, 200
_RESAMPLES = 1_000
_ERRORS_TO_DETECT = 2.8  # standard errors, for 80% power at the 5% level


def audit_validity(
    warehouse: Warehouse,
    sides: Sides,
    config: Config,
    embedder: Embedder,
    rng: np.random.Generator,
    chats: Sequence[Chat],
) -> dict[str, Any]:
    """Scores a panel on control users and on histories. The `chats` join it, and are sent real histories."""
    unmeasured: dict[str, Any] = {"verdict": "not_measured", "rank_agreement": None, "profilers": []}
    sides = sides.on_items(scorable_items(warehouse, config), rng)
    if min(len(sides.control), len(sides.histories)) < FEWEST_USERS:
        return unmeasured | {"reason": "The control has too few users to compare with."}
    # Only those with an interest can be scored. In a sparse log they are few, so they are chosen first.
    scorable = [_with_an_interest(side, config.oracle) for side in (sides.control, sides.histories)]
    benchmarks = _benchmarks(warehouse, scorable, config, embedder) if min(map(len, scorable)) else []
    if min((len(benchmark.cases) for benchmark in benchmarks), default=0) < FEWEST_USERS:
        return unmeasured | {"reason": f"Fewer than {FEWEST_USERS} histories or control users have an interest."}
    judge = EmbeddingJudge(benchmarks[0].catalogue)
    real, synthetic = (_panel_scores(benchmark, judge, chats) for benchmark in benchmarks)

    real_means, synthetic_means = (_resampled_means(scores.to_numpy(), rng) for scores in (real, synthetic))
    resampled = list(map(rank_agreement, real_means, synthetic_means))
    agreement = rank_agreement(real.mean(), synthetic.mean())
    gap = float((synthetic.mean() - real.mean()).abs().mean())
    is_valid = agreement >= MIN_RANK_AGREEMENT and gap <= MAX_MEAN_GAP
    test_histories = warehouse.value(
        "select count(*) from splits where split = 'test' "
        "and history_id in (from oracle select history_id where period = 0)"
    )
    spreads = [(synthetic[one] - synthetic[other]).std(ddof=0) for one, other in itertools.combinations(synthetic, 2)]
    return {
        "verdict": "pass" if is_valid else "warn",
        "reason": f"Rank agreement is {'at least' if agreement >= MIN_RANK_AGREEMENT else 'below'} "
        f"{MIN_RANK_AGREEMENT}, and the mean gap in score is "
        f"{'at most' if gap <= MAX_MEAN_GAP else 'above'} {MAX_MEAN_GAP}.",
        "rank_agreement": agreement,
        "rank_agreement_interval": np.quantile(resampled, [0.025, 0.975]).tolist(),
        "mean_gap": gap,
        "same_guess_score": float(synthetic["baseline/popular"].mean()),
        "detectable_difference": float(
            min(_ERRORS_TO_DETECT * np.median(spreads) / np.sqrt(max(test_histories, 1)), 1)
        ),
        "profilers": [
            {"name": name, "real": float(real[name].mean()), "synthetic": float(synthetic[name].mean())}
            for name in real.mean().sort_values(ascending=False, kind="stable").index
        ],
    }


def rank_agreement(first: NDArray, second: NDArray) -> float:
    """Returns Spearman's correlation, or 0 where all scores on one side are equal."""
    if not (np.ptp(first) and np.ptp(second)):
        return 0.0
    # Ranks around 0, with ties at their middle. SciPy's takes a millisecond a call.
    ranks = [np.sign(np.subtract.outer(scores, scores)).sum(axis=1) for scores in map(np.asarray, (first, second))]
    return float(np.corrcoef(ranks)[0, 1])


def _with_an_interest(side: Side, rule: EvidenceRule) -> Side:
    has_one = np.count_nonzero(side.interests(rule), axis=1) > 0
    return side.only(has_one[side.owner])


def _resampled_means(scores: NDArray, rng: np.random.Generator) -> NDArray:
    return scores[rng.integers(len(scores), size=(_RESAMPLES, len(scores)))].mean(axis=1)


def _benchmarks(warehouse: Warehouse, sides: list[Side], config: Config, embedder: Embedder) -> list[Benchmark]:
    """Puts control users and histories over one catalogue, so that the judge is the same for both."""
    sampled = [side.first(_HISTORIES_A_SIDE, _EVENTS_A_HISTORY) for side in sides]
    items = ItemBenchmarks(warehouse, config, embedder, np.concatenate([side.item for side in sampled]))
    benchmarks = [
        items.of(name, side.owner, side.item, side.signal, np.arange(len(side)))
        for name, side in zip(("real", "synthetic"), sampled, strict=True)
    ]
    return [
        dataclasses.replace(benchmark, cases=[case for case in benchmark.cases if case.oracle])
        for benchmark in benchmarks
    ]


def _panel_scores(benchmark: Benchmark, judge: EmbeddingJudge, chats: Sequence[Chat]) -> pd.DataFrame:
    baselines = Baselines(benchmark.catalogue, benchmark.popularity, benchmark.rule)
    offline = {name: baselines.named(name) for name in BASELINES} | flawed_profilers(baselines)
    return panel_scores(benchmark, judge, offline, chats)
