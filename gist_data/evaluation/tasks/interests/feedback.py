"""Says in words where an answer lost score, for a person or for a model that rewrites a prompt."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from gist_data.evaluation.tasks.interests.outcome import Claim, InterestsOutcome
from gist_data.llm.text import quoted

_MOST_CLAIMS, _MOST_IDS, _LONGEST_ID = 20, 5, 40
_WHY_NOT_VERIFIED = {
    "invented_id": "it cites ids that are not in the history",
    "irrelevant_citations": "its items are not on one subject",
    "negative_only": "it cites items with only negative signals",
    "too_few_positives": "the history has too few positive items on it",
    "disliked": "the user dislikes that topic",
    "fits_no_category": "its name fits no category",
    "not_in_the_history": "the history has nothing on it",
    "not_disliked": "the user does not dislike that topic",
}
_WHY_MISSED = {
    "invented_id": "are not in the history",
    "irrelevant_citations": "are on another subject",
    "negative_only": "have only negative signals",
    "too_few_positives": "are on a topic with too little support",
    "disliked": "are on a topic that the user dislikes",
}


def feedback_on(outcome: InterestsOutcome, score: float, names: dict[int, str]) -> str:
    sentences = list(dict.fromkeys(_faults(outcome, names)))
    return "\n".join([f"The score is {score:.2f} out of 1.", *(sentences or ["Nothing is wrong or missing."])])


def _faults(outcome: InterestsOutcome, names: dict[int, str]) -> Iterator[str]:
    if outcome.status == "unparsable":
        yield "The reply could not be read. Give JSON in the form that the prompt shows."
    if outcome.has_invented:
        yield "This user has no interest by the rule, so the right answer is an empty list."
    for claim in outcome.claims[:_MOST_CLAIMS]:
        yield from _faults_of(claim, names)
    if len(outcome.claims) > _MOST_CLAIMS:
        yield f"There are {len(outcome.claims) - _MOST_CLAIMS:,} more claims, which are not described."
    for claim in outcome.dislikes[:_MOST_CLAIMS]:
        if claim.reason:
            yield f"The dislike {quoted(claim.interest)} is wrong, which costs no score: {_why(claim.reason)}."
    for name in list(outcome.cut_names)[:_MOST_CLAIMS]:
        yield f"A name was too long, and was read as {quoted(name)}."
    found = {claim.category_id for claim in outcome.claims if claim.is_verified}
    missed = [names[category] for category in outcome.oracle if category not in found]
    uncited = {entry.topic: entry for entry in outcome.uncited}
    for name in missed:
        shown_by = f", which the items {_listed(uncited[name].item_ids)} show" if name in uncited else ""
        yield f"It misses the interest {quoted(name)}{shown_by}."
    for topic, entry in uncited.items():
        if topic and topic not in missed and entry.counted < entry.needed:
            yield (
                f"It cites {entry.counted} positive items of {quoted(topic)}, and full recall takes {entry.needed}. "
                f"Left out: {_listed(entry.item_ids)}."
            )


def _faults_of(claim: Claim, names: dict[int, str]) -> Iterator[str]:
    name = quoted(claim.interest)
    if claim.reason:
        yield f"{name} is not verified: {'it cites no items' if claim.cited == [] else _why(claim.reason)}."
    by_reason = defaultdict(list)
    for item_id, reason in (claim.missed or {}).items():
        by_reason[reason].append(item_id)
    for reason, item_ids in by_reason.items():
        yield f"{name} cites items that {_WHY_MISSED[reason]}: {_listed(item_ids)}."
    if claim.shared:
        yield f"{name} shares items with another interest, which splits their worth: {_listed(claim.shared)}."
    if claim.correct < claim.out_of and claim.category_id in names:
        reads_as = f" It reads as {quoted(names[claim.read_as])}." if claim.read_as in names else ""
        yield f"The name {name} does not say that its items are about {quoted(names[claim.category_id])}.{reads_as}"


def _why(reason: str) -> str:
    return _WHY_NOT_VERIFIED.get(reason, reason.replace("_", " "))


def _listed(item_ids: Sequence[str]) -> str:
    shown = ", ".join(quoted(item_id[:_LONGEST_ID]) for item_id in item_ids[:_MOST_IDS])
    return shown + (f" and {len(item_ids) - _MOST_IDS:,} more" if len(item_ids) > _MOST_IDS else "")
