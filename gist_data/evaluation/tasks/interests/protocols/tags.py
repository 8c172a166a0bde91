"""The `tags` protocol, for profilers that give names and no citations. See docs/tags.md."""

from gist_data.evaluation.data.benchmark import Case
from gist_data.evaluation.tasks.interests.answers import Interest
from gist_data.evaluation.tasks.interests.metrics import harmonic_mean
from gist_data.evaluation.tasks.interests.outcome import Claim
from gist_data.evaluation.tasks.interests.prompt import TAGS_SCHEMA, TAGS_TASK
from gist_data.evaluation.tasks.interests.protocols.base import Verdict
from gist_data.evaluation.tasks.interests.protocols.names import NameProtocol


class Tags(NameProtocol):
    reasons = ("fits_no_category", "not_in_the_history", "too_few_positives", "disliked")
    takes_bare_names = True
    reads_citations = False
    task, schema = TAGS_TASK, TAGS_SCHEMA

    def verify(self, case: Case, interests: list[Interest]) -> Verdict:
        """Names that are read as one category count once. Each that fits none is a miss of its own."""
        categories, counts = self.benchmark.category_counts(case.history)
        is_disliked = self.benchmark.rule.is_disliked(counts, counts.sum(axis=0))
        reasons: dict[int | None, str | None] = {None: "fits_no_category"}
        for category, disliked in zip(categories.tolist(), is_disliked, strict=True):
            if category in case.oracle:
                reasons[category] = None
            elif disliked:
                reasons[category] = "disliked"
            else:
                reasons[category] = "too_few_positives"

        claims = []
        for interest in interests:
            reading = self.reading(interest.name)
            mapped = reading.best if reading.is_close else None
            claims.append(
                Claim(interest.name, mapped, mapped in case.oracle, reasons.get(mapped, "not_in_the_history"))
            )
        named = {claim.group for claim in claims}
        found = len(named & case.oracle)
        precision, recall = found / max(len(named), 1), found / max(len(case.oracle), 1)
        f1 = harmonic_mean(precision, recall)
        return Verdict(claims, {"ig_precision": precision, "ig_recall": recall, "ig_f1": f1, "score": f1})
