"""Checks the judge of the `judged` protocol, with names whose items are known. A weak judge makes every score noise."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from gist_data.errors import RequestFailedError
from gist_data.evaluation.data.benchmark import Benchmark
from gist_data.evaluation.judges.base import BlindJudge
from gist_data.evaluation.results import JudgeCheck
from gist_data.evaluation.tasks.interests.name_limit import first_words_in_any_script
from gist_data.evaluation.tasks.interests.protocols.lineups import Lineup
from gist_data.evidence import UNASSIGNED
from gist_data.llm.concurrency import run_concurrently

CHECKED_HISTORIES, CHECKED_NAMES = 5, 6


def check_judge(judge: BlindJudge, benchmark: Benchmark, lineups: Sequence[Lineup]) -> JudgeCheck:
    """The judge's verdicts are stored, so only a board's first run pays for this."""
    has_labels = bool(benchmark.used_category_names)

    def pairs_in(lineup: Lineup) -> list[tuple[bool, bool]]:
        """Says for each name and item whether they belong together, and whether the judge said so."""
        items = lineup.items()
        texts = [benchmark.catalogue.texts[item] for item in items]
        true_names = _labels(benchmark, items) if has_labels else list(map(first_words_in_any_script, texts))
        names = sorted(name for name, _ in Counter(filter(None, true_names)).most_common(CHECKED_NAMES))
        return [
            (true_name == name, position in acceptance.positions)
            for name, acceptance in zip(names, judge.accept(names, texts) if names else [], strict=True)
            for position, true_name in enumerate(true_names)
            if true_name
        ]

    results = run_concurrently(pairs_in, lineups, concurrency=judge.concurrency, label="Checking the judge")
    errors = [str(result).rstrip(".") for result in results if isinstance(result, RequestFailedError)]
    pairs = [pair for result in results if isinstance(result, list) for pair in result]
    is_right, is_accepted = np.array(pairs, dtype=bool).reshape(-1, 2).T
    can_tell = bool(is_right.any() and not is_right.all())
    return JudgeCheck(
        basis="labels" if has_labels else "texts",
        asked=len(lineups),
        answered=len(lineups) - len(errors),
        accepts_right=float(is_accepted[is_right].mean()) if can_tell else None,
        accepts_others=float(is_accepted[~is_right].mean()) if can_tell else None,
        error=next(iter(errors), None if can_tell else "the items are all of one kind"),
    )


def _labels(benchmark: Benchmark, items: list[int]) -> list[str]:
    """An item of no category gets no name, and says nothing of the judge."""
    categories = benchmark.item_categories[items].tolist()
    return ["" if category == UNASSIGNED else benchmark.category_names[category] for category in categories]
