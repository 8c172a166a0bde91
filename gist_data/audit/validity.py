"""The validity audit: do profilers score and rank on histories as they do on real users?"""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import spearmanr

from gist_data.audit.flawed_profilers import flawed_profilers
from gist_data.audit.sides import FEWEST_USERS, Side, Sides
from gist_data.config import Config
from gist_data.engine.warehouse import Warehouse
from gist_data.errors import RequestFailedError
from gist_data.evaluation.data.benchmark import Benchmark, Case
from gist_data.evaluation.data.history import Catalogue, split_histories
from gist_data.evaluation.judges.embedding import EmbeddingJudge
from gist_data.evaluation.tasks.interests.answers import names_in
from gist_data.evaluation.tasks.interests.asking import ask_function
from gist_data.evaluation.tasks.interests.baselines import BASELINES, Baselines
from gist_data.evaluation.tasks.interests.protocols import PROTOCOLS
from gist_data.llm.chat import Chat
from gist_data.release.read import PROTOCOL
from gist_data.release.remedies import MAX_MEAN_GAP, MIN_RANK_AGREEMENT
from gist_data.text.embeddings import Embedder

_HISTORIES_A_SIDE, _EVENTS_A_HISTORY = 200, 1_000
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
    """`chats` join the panel, and are sent real histories."""
    unmeasured: dict[str, Any] = {"verdict": "not_measured", "rank_agreement": None, "profilers": []}
    # Only a sure label can be scored against, and only the pool's items have hashtags.
    scorable = "pool_items" if config.items.style == "hashtags" else "item_categories where is_sure"
    sides = sides.on_items(warehouse.arrow(f"select item_key from {scorable}")["item_key"].to_numpy(), rng)
    if min(len(sides.control), len(sides.histories)) < FEWEST_USERS:
        return unmeasured | {"reason": "The control has too few users to compare with."}
    benchmarks = _benchmarks(warehouse, sides, config, embedder)
    if min(len(benchmark.cases) for benchmark in benchmarks) < FEWEST_USERS:
        return unmeasured | {"reason": f"Fewer than {FEWEST_USERS} histories or control users have an interest."}
    judge = EmbeddingJudge(benchmarks[0].catalogue)
    real, synthetic = (_panel_scores(benchmark, judge, chats) for benchmark in benchmarks)

    resampled = [
        rank_agreement(
            *(
                scores[rng.integers(len(scores), size=len(scores))].mean(axis=0)
                for scores in (real.to_numpy(), synthetic.to_numpy())
            )
        )
        for _ in range(_RESAMPLES)
    ]
    agreement, gap = rank_agreement(real.mean(), synthetic.mean()), float((synthetic.mean() - real.mean()).abs().mean())
    is_valid = agreement >= MIN_RANK_AGREEMENT and gap <= MAX_MEAN_GAP
    test_cohorts = warehouse.value(
        "select count(distinct cohort) from splits where split = 'test' "
        "and history_id in (from oracle select history_id where period = 0)"
    )
    by_cohort = synthetic.groupby([case.cohort for case in benchmarks[1].cases]).mean()
    spreads = [
        (by_cohort[first] - by_cohort[second]).std(ddof=0) for first, second in itertools.combinations(by_cohort, 2)
    ]
    return {
        "verdict": "pass" if is_valid else "warn",
        "reason": f"Rank agreement is {'at least' if agreement >= MIN_RANK_AGREEMENT else 'below'} "
        f"{MIN_RANK_AGREEMENT}, and the mean gap in score is "
        f"{'at most' if gap <= MAX_MEAN_GAP else 'above'} {MAX_MEAN_GAP}.",
        "rank_agreement": agreement,
        "rank_agreement_interval": np.quantile(resampled, [0.025, 0.975]).tolist(),
        "mean_gap": gap,
        "same_guess_score": float(synthetic["baseline/popular"].mean()),
        "detectable_difference": float(min(_ERRORS_TO_DETECT * np.median(spreads) / np.sqrt(max(test_cohorts, 1)), 1)),
        "profilers": [
            {"name": name, "real": float(real[name].mean()), "synthetic": float(synthetic[name].mean())}
            for name in real.mean().sort_values(ascending=False, kind="stable").index
        ],
    }


def rank_agreement(first: NDArray, second: NDArray) -> float:
    """Spearman's correlation; 0 where one side ranks nobody."""
    return float(spearmanr(first, second).statistic) if np.ptp(first) and np.ptp(second) else 0.0


def _benchmarks(warehouse: Warehouse, sides: Sides, config: Config, embedder: Embedder) -> list[Benchmark]:
    """Control users and histories over one catalogue, so that the judge is the same for both."""
    sampled = [side.first(_HISTORIES_A_SIDE, _EVENTS_A_HISTORY) for side in (sides.control, sides.histories)]
    keys = np.unique(np.concatenate([side.item for side in sampled]))
    items = warehouse.frame(
        "select coalesce(object_text, item_text) as item_text, item_categories.category_id "
        "from items join item_categories using (item_key) left join pool_items using (item_key) "
        "semi join wanted using (item_key) order by item_key",
        wanted=pd.DataFrame({"item_key": keys}),
    )
    catalogue = Catalogue(
        [str(1_000_000 + position) for position in range(len(keys))], items["item_text"].tolist(), embedder
    )

    categories = warehouse.rows("select category_id, category_name, parent_name from categories")

    def benchmark(name: str, side: Side, cohorts: NDArray) -> Benchmark:
        times = side.second.astype("datetime64[s]")
        histories = split_histories(
            pd.Series(side.owner), np.searchsorted(keys, side.item), side.signal, times, catalogue
        )
        cases = [Case(history, str(cohorts[int(owner)]), "test", frozenset()) for owner, history in histories.items()]
        unlabelled = Benchmark(
            title=name,
            id=name,
            catalogue=catalogue,
            item_categories=items["category_id"].to_numpy(),
            category_names={number: own for number, own, _ in categories},
            category_parents={number: parent for number, _, parent in categories},
            cases=cases,
            rule=config.oracle,
            has_times=False,  # a real user's times are not sent to a model,
        )
        return dataclasses.replace(
            unlabelled, cases=[case for case in unlabelled.with_rule(config.oracle).cases if case.oracle]
        )

    return [
        benchmark("real", sampled[0], np.arange(len(sampled[0]))),
        benchmark("synthetic", sampled[1], sides.history_cohorts),
    ]


def _panel_scores(benchmark: Benchmark, judge: EmbeddingJudge, chats: Sequence[Chat]) -> pd.DataFrame:
    """One row a history, and one column a profiler."""
    protocol, histories = PROTOCOLS[PROTOCOL](benchmark, judge), [case.history for case in benchmark.cases]
    baselines = Baselines(benchmark.catalogue, benchmark.popularity, benchmark.rule)
    panel = {name: baselines.named(name) for name in BASELINES} | flawed_profilers(baselines)
    answers = {name: ask_function(profiler, histories, name) for name, profiler in panel.items()}
    for chat in chats:
        name = chat.endpoint.public_name
        answers[f"{name} ({len(answers) + 1})" if name in answers else name] = protocol.asking(benchmark).ask(
            chat, histories
        )
    # Together, since embedding them takes longer than all else.
    protocol.prepare(names_in([answer for own in answers.values() for answer in own]))
    scores = {}
    for name, own in answers.items():
        outcomes = protocol.mark(benchmark.cases, own)
        if error := next((outcome.error for outcome in outcomes if outcome.error), None):
            raise RequestFailedError(f"A request to {name} failed: {error}. Build again to ask once more.")
        scores[name] = [protocol.score(outcome).score for outcome in outcomes]
    return pd.DataFrame(scores)
