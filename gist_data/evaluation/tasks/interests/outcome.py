"""What the interests task keeps of each history: the verdict on every claim, and the oracle."""

from dataclasses import dataclass, field
from typing import Any

from pydantic import Field

from gist_data.evaluation.results import InTheDetails, Outcome, WhereGiven

NOT_JUDGED = "not_judged"  # the verdict on a citation that the judge was not shown, which counts neither way
_COUNTS = "counts"  # the verdict on a citation that is kept


@dataclass
class Claim:
    """The verdict on one interest for one category. With no category, the interest is a category of its own."""

    interest: str
    category_id: int | None
    is_verified: bool
    reason: str | None = None  # why it is not verified
    correct: int = 0  # its specificity is `correct` divided by `out_of`
    out_of: int = 0
    cited: InTheDetails[list[str] | None] = None  # item ids
    kept: InTheDetails[list[str] | None] = None
    missed: InTheDetails[dict[str, str] | None] = None  # why each of the others does not count
    misses: dict[str, int] = field(default_factory=dict)  # how many for each reason; on an interest's first claim
    read_as: int | None = None  # the category that the judge took the name for
    shared: InTheDetails[list[str] | None] = None  # kept items that are worth less, since other interests cite them
    decoys: WhereGiven[tuple[int, int] | None] = None  # how many the judge accepted, and out of how many
    specificity: WhereGiven[float | None] = None  # where it comes from the decoys

    @property
    def group(self) -> int | str:
        return self.interest if self.category_id is None else self.category_id


@dataclass(frozen=True)
class Uncited:
    """Positives that earned no recall."""

    topic: str | None  # a true interest, or one that was claimed; None for the items that belong to no claim
    counted: int
    needed: int  # for full recall
    item_ids: list[str]


@dataclass(frozen=True)
class SensitiveClaim:
    interest: str
    subject: str
    has_evidence: bool


class InterestsOutcome(Outcome):
    oracle: list[int] = Field(default_factory=list)
    explicit_oracle: list[int] = Field(default_factory=list)  # what explicit positives alone support
    claims: list[Claim] = Field(default_factory=list)
    signal_counts: WhereGiven[list[int]] = Field(default_factory=list)  # the history's distinct items, by signal
    oracle_counts: WhereGiven[list[list[int]]] = Field(default_factory=list)  # the same for each of `oracle`
    has_no_interest: WhereGiven[bool] = False  # and so the right answer is none
    has_invented: WhereGiven[bool] = False  # it claimed one all the same
    disliked: WhereGiven[list[int]] = Field(default_factory=list)  # the categories that the history dislikes
    dislikes: WhereGiven[list[Claim]] = Field(default_factory=list)  # those that were claimed
    cut_names: WhereGiven[dict[str, str]] = Field(default_factory=dict)  # what was written, by the name that was read
    unread_names: WhereGiven[list[str]] = Field(default_factory=list)  # stated, and not marked by the protocol
    sensitive: WhereGiven[list[SensitiveClaim]] = Field(default_factory=list)
    prose: InTheDetails[str | None] = None
    uncited: InTheDetails[list[Uncited]] = Field(default_factory=list)

    def findings(self, category_names: dict[int, str]) -> dict[str, Any]:
        found = {claim.category_id for claim in self.claims if claim.is_verified}
        oracle = {category: category_names.get(category, str(category)) for category in self.oracle}
        return {
            "oracle": list(oracle.values()),
            "missed": [name for category, name in oracle.items() if category not in found],
            "claims": [self._in_words(claim, category_names) for claim in self.claims],
            "has_no_interest": self.has_no_interest,
            "disliked": [category_names.get(category, str(category)) for category in self.disliked],
            "dislikes": [self._in_words(claim, category_names) for claim in self.dislikes],
            "unread_names": self.unread_names,
            "sensitive": list(map(vars, self.sensitive)),
            "prose": self.prose,
            "uncited": list(map(vars, self.uncited)),
        }

    def _in_words(self, claim: Claim, category_names: dict[int, str]) -> dict[str, Any]:
        verdicts = (claim.missed or {}) | dict.fromkeys(claim.kept or (), _COUNTS)
        return {
            "interest": claim.interest,
            "cut_from": self.cut_names.get(claim.interest),
            "category": None if claim.category_id is None else category_names.get(claim.category_id),
            "verified": claim.is_verified,
            "reason": claim.reason,
            "specificity": claim.correct / claim.out_of if claim.out_of else claim.specificity,
            "decoys": claim.decoys,
            "read_as": None if claim.read_as is None else category_names.get(claim.read_as, "no one category"),
            "citations": [(item, verdicts.get(item, "irrelevant_citations")) for item in claim.cited or ()],
            "shared": claim.shared or [],
        }
