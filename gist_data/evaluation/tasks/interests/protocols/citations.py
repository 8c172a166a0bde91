"""What an interest's citations come to, once they are looked up in the history and judged."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gist_data.evaluation.data.history import History
from gist_data.evaluation.judges.base import CatalogueJudge
from gist_data.evaluation.tasks.interests.answers import Interest
from gist_data.evaluation.tasks.interests.outcome import Claim
from gist_data.evidence import EvidenceRule, positives

HIDDEN_ITEMS, LINEUP_ITEMS = 5, 50
REASONS = ("invented_id", "irrelevant_citations", "too_few_positives", "disliked")


@dataclass(frozen=True)
class Citations:
    """The cited items that the history holds, each with a row that marks its signals."""

    interest: Interest
    items: NDArray
    flags: NDArray
    is_kept: NDArray

    @property
    def kept_counts(self) -> NDArray:
        return self.flags[self.is_kept].sum(axis=0)

    @property
    def liked(self) -> NDArray:
        return self.items[positives(self.flags) > 0]

    def why_unsupported(self, rule: EvidenceRule) -> str:
        if len(self.items) and (rule.has_support(self.flags.sum(axis=0)) or not self.is_kept.any()):
            return "irrelevant_citations"
        return "invented_id" if len(self.items) < len(self.interest.item_ids) else "too_few_positives"

    def claim(self, history: History, category_id: int | None, reason: str | None) -> Claim:
        ids, cited = history.catalogue.ids, list(self.interest.item_ids)
        kept, known = [ids[item] for item in self.items[self.is_kept]], {ids[item] for item in self.items}
        missed = {
            item_id: "irrelevant_citations" if item_id in known else "invented_id" for item_id in set(cited) - set(kept)
        }
        return Claim(self.interest.name, category_id, reason is None, reason, cited=cited, kept=kept, missed=missed)


def judge_citations(history: History, interests: list[Interest], judge: CatalogueJudge) -> list[Citations]:
    items, flags = history.signal_flags()
    rows_by_id = {history.catalogue.ids[item]: row for row, item in enumerate(items.tolist())}
    judged = []
    for interest in interests:
        rows = np.array([rows_by_id[item_id] for item_id in interest.item_ids if item_id in rows_by_id], dtype=int)
        is_kept = judge.relevant(interest.name, items[rows]) if len(rows) else np.zeros(0, dtype=bool)
        judged.append(Citations(interest, items[rows], flags[rows], is_kept))
    return judged


def sample(items: NDArray, count: int, rng: np.random.Generator) -> NDArray:
    return rng.choice(items, min(count, len(items)), replace=False)


def identify(
    judge: CatalogueJudge, name: str, hidden: NDArray, distractors: NDArray, rng: np.random.Generator
) -> tuple[int, int]:
    """Returns how many hidden items the judge finds in a shuffled line-up, and how many items it picked."""
    if not len(hidden):
        return 0, 0
    picked = judge.pick(name, rng.permutation(np.concatenate([hidden, distractors])), len(hidden))
    return len(set(picked.tolist()) & set(hidden.tolist())), len(picked)
