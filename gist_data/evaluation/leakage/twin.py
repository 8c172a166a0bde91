"""Does a model score differently on a release than on its private twin?"""

import dataclasses
from typing import Any

import numpy as np
from scipy.stats import wilcoxon

from gist_data.evaluation.data.benchmark import Benchmark, Case
from gist_data.evaluation.data.history import Catalogue, History
from gist_data.evaluation.judges.embedding import EmbeddingJudge
from gist_data.evaluation.tasks.interests.protocols.strict import Strict
from gist_data.llm.chat import Chat

_FEWEST_PAIRS = 10


def twin_probe(public: Benchmark, twin: Benchmark, chat: Chat, *, count: int, chunk_size: int | None) -> dict[str, Any]:
    """Paired and two-sided, since leaked rows can lower a score as well as raise it."""
    by_id = {case.history.id: case for case in public.cases}
    pairs = [(by_id[case.history.id], case) for case in twin.cases if case.oracle and by_id[case.history.id].oracle][
        :count
    ]
    differences = []
    if pairs:
        both = _together(public, twin, pairs)
        protocol = Strict(both, EmbeddingJudge(both.catalogue))
        answers = protocol.asking(public, chunk_size=chunk_size).ask(chat, [case.history for case in both.cases])
        scores = [None if own.error else protocol.score(own).score for own in protocol.mark(both.cases, answers)]
        differences = [
            one - other
            for one, other in zip(scores[::2], scores[1::2], strict=True)
            if one is not None and other is not None
        ]
    return {
        "name": "twin",
        "asked": len(pairs),
        "answered": len(differences),
        "difference": float(np.mean(differences)) if differences else None,
        "p_value": float(wilcoxon(differences).pvalue) if any(differences) else 1.0,
        "is_informative": len(differences) >= max(_FEWEST_PAIRS, len(pairs) / 2),
    }


def _together(public: Benchmark, twin: Benchmark, pairs: list[tuple[Case, Case]]) -> Benchmark:
    """The pairs over one catalogue of just their items, so that judge and line-ups favour neither side."""
    known: dict[str, tuple[str, int]] = {}
    for pair in pairs:
        for benchmark, case in zip((public, twin), pair, strict=True):
            own = benchmark.catalogue
            known |= {
                own.ids[item]: (own.texts[item], benchmark.item_categories[item])
                for item in np.unique(case.history.items)
            }
    ids = sorted(known)
    catalogue = Catalogue(ids, [known[item_id][0] for item_id in ids], public.catalogue.embedder)

    def moved(case: Case) -> Case:
        old = case.history
        items = np.array([catalogue.positions[old.catalogue.ids[item]] for item in old.items])
        return dataclasses.replace(case, history=History(old.id, catalogue, items, old.signals, old.times))

    categories = np.array([known[item_id][1] for item_id in ids])
    return dataclasses.replace(
        public, catalogue=catalogue, item_categories=categories, cases=[moved(case) for pair in pairs for case in pair]
    )
