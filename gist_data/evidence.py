"""The four signals, and the rule that says when they amount to an interest.

`counts` holds distinct items for each signal on its last axis, in the order of `SIGNALS`.
"""

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

SIGNALS = ("explicit_positive", "implicit_positive", "implicit_negative", "explicit_negative")
EXPLICIT_POSITIVE, IMPLICIT_POSITIVE, IMPLICIT_NEGATIVE, EXPLICIT_NEGATIVE = range(4)
UNASSIGNED = 0  # the category of items that fit nowhere; never an interest


def is_positive(signals: NDArray) -> NDArray:
    return signals <= IMPLICIT_POSITIVE


def positives(counts: NDArray) -> NDArray:
    return counts[..., EXPLICIT_POSITIVE] + counts[..., IMPLICIT_POSITIVE]


def count_signals(groups: NDArray, signals: NDArray, group_count: int) -> NDArray:
    """One row of four counts for each group."""
    cells = groups.astype(np.int64) * len(SIGNALS) + signals
    return np.bincount(cells, minlength=group_count * len(SIGNALS)).reshape(group_count, len(SIGNALS))


class EvidenceRule(BaseModel):
    """The thresholds. All but `floor` and `dislike_significance` are GISTBench's."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    explicit_positives: int = Field(2, ge=1, description="This many explicit positives support a category.")
    implicit_positives: int = Field(3, ge=1, description="This many implicit positives support a category.")
    mixed_explicit: int = Field(
        1, ge=1, description="This many explicit positives support a category, together with `mixed_implicit`."
    )
    mixed_implicit: int = Field(
        2, ge=1, description="This many implicit positives support a category, together with `mixed_explicit`."
    )
    max_implicit_negatives: int = Field(
        3, ge=0, description="A category with more implicit negatives than this is tested for being disliked."
    )
    max_explicit_negatives: int = Field(
        2, ge=0, description="A category with more explicit negatives than this is tested for being disliked."
    )
    floor: float = Field(
        0.05,
        ge=0,
        lt=1,
        description="A category with a smaller share of the history's positives is too faint to be an interest.",
    )
    dislike_significance: float = Field(
        0.05, gt=0, lt=1, description="The significance level of the test for a disliked category."
    )

    def has_support(self, counts: NDArray) -> NDArray:
        explicit, implicit = counts[..., EXPLICIT_POSITIVE], counts[..., IMPLICIT_POSITIVE]
        return (
            (explicit >= self.explicit_positives)
            | (implicit >= self.implicit_positives)
            | ((explicit >= self.mixed_explicit) & (implicit >= self.mixed_implicit))
        )

    def breaks_limit(self, counts: NDArray) -> NDArray:
        return (counts[..., IMPLICIT_NEGATIVE] > self.max_implicit_negatives) | (
            counts[..., EXPLICIT_NEGATIVE] > self.max_explicit_negatives
        )

    def clears_floor(self, counts: NDArray, history_counts: NDArray) -> NDArray:
        return positives(counts) >= self.floor * positives(history_counts) - 1e-9

    def is_disliked(self, counts: NDArray, history_counts: NDArray) -> NDArray:
        """Breaks a limit, with a positive share below one half and significantly below the history's own."""
        from scipy.special import bdtr  # slow to import, and the config needs only the thresholds

        liked, seen = positives(counts), counts.sum(axis=-1)
        usual_share = positives(history_counts) / np.maximum(history_counts.sum(axis=-1), 1)
        is_suspect = self.breaks_limit(counts) & (2 * liked < seen)
        chance = bdtr(np.where(is_suspect, liked, seen), seen, usual_share)  # 1 for the rest, which saves its time
        return chance < self.dislike_significance

    def is_interest(self, counts: NDArray, history_counts: NDArray) -> NDArray:
        """The oracle's rule: supported, not faint and not disliked."""
        return (
            self.has_support(counts)
            & self.clears_floor(counts, history_counts)
            & ~self.is_disliked(counts, history_counts)
        )
