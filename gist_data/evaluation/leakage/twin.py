"""Does a model score differently on a release than on its private twin?"""

import dataclasses
from typing import Any

import numpy as np
from scipy.stats import wilcoxon

from gist_data.evaluation.data.benchmark import Benchmark, Case
from gist_data.evaluation.data.history import Catalogue, History
from gist_data.evaluation.judges.embedding import EmbeddingJudge
from gist_data.evaluation.profilers.asking import Question
from gist_data.evaluation.profilers.chat import ChatProfiler
from gist_data.evaluation.tasks.interests.protocols.base import Protocol
from gist_data.llm.chat import Chat

_FEWEST_PAIRS = 10


def twin_probe(
    public: Benchmark, twin: Benchmark, chat: Chat, protocol: type[Protocol[Any]], *, count: int, chunk_size: int | None
) -> dict[str, Any]:
    """Tests by the release's own protocol, paired and two-sided, since leaked rows can also lower a score."""
    public_by_id = {case.history.id: case for case in public.cases}
    pairs = [(public_by_id[case.history.id], case) for case in twin.cases]
    pairs = [pair for pair in pairs if all(case.oracle for case in pair)][:count]
    differences = []
    if pairs:
        both = _together(public, twin, pairs)
        questions = [Question(case, case.history) for case in both.cases]
        answers = ChatProfiler(chat).answer(protocol.asking(public, chunk_size=chunk_size), questions)
        outcomes = protocol(both, EmbeddingJudge(both.catalogue)).mark(both.cases, answers)
        for on_public, on_twin in zip(outcomes[::2], outcomes[1::2], strict=True):
            if not (on_public.error or on_twin.error):
                differences.append(protocol.score(on_public).score - protocol.score(on_twin).score)
    return {
        "name": "twin",
        "asked": len(pairs),
        "answered": len(differences),
        "difference": float(np.mean(differences)) if differences else None,
        "p_value": float(wilcoxon(differences).pvalue) if any(differences) else 1.0,
        "is_informative": len(differences) >= max(_FEWEST_PAIRS, len(pairs) / 2),
    }


def _together(public: Benchmark, twin: Benchmark, pairs: list[tuple[Case, Case]]) -> Benchmark:
    """Returns the pairs over one catalogue of just their items, so that the judge favours neither side."""
    known: dict[str, tuple[str, int]] = {}
    for pair in pairs:
        for benchmark, case in zip((public, twin), pair, strict=True):
            source = benchmark.catalogue
            known |= {
                source.ids[item]: (source.texts[item], benchmark.item_categories[item])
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
