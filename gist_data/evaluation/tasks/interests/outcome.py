"""What the interests task keeps of each history: the verdict on every claim, and the oracle."""

from dataclasses import dataclass, field
from typing import Any

from pydantic import Field

from gist_data.evaluation.results import InTheDetails, Outcome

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

    @property
    def group(self) -> int | str:
        return self.interest if self.category_id is None else self.category_id


class InterestsOutcome(Outcome):
    oracle: list[int] = Field(default_factory=list)
    explicit_oracle: list[int] = Field(default_factory=list)  # what explicit positives alone support
    claims: list[Claim] = Field(default_factory=list)

    def findings(self, category_names: dict[int, str]) -> dict[str, Any]:
        found = {claim.category_id for claim in self.claims if claim.is_verified}
        oracle = {category: category_names.get(category, str(category)) for category in self.oracle}
        return {
            "oracle": list(oracle.values()),
            "missed": [name for category, name in oracle.items() if category not in found],
            "claims": [_in_words(claim, category_names) for claim in self.claims],
        }


def _in_words(claim: Claim, category_names: dict[int, str]) -> dict[str, Any]:
    verdicts = (claim.missed or {}) | dict.fromkeys(claim.kept or (), _COUNTS)
    return {
        "interest": claim.interest,
        "category": None if claim.category_id is None else category_names.get(claim.category_id),
        "verified": claim.is_verified,
        "reason": claim.reason,
        "specificity": claim.correct / claim.out_of if claim.out_of else None,
        "read_as": None if claim.read_as is None else category_names.get(claim.read_as, "no one category"),
        "citations": [(item, verdicts.get(item, "irrelevant_citations")) for item in claim.cited or ()],
    }
