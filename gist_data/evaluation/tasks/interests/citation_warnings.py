"""Warns of answers whose citations suggest a mistake in the setup, and not a bad profiler."""

from collections.abc import Sequence

from gist_data.display.progress import warn
from gist_data.evaluation.data.benchmark import Case
from gist_data.evaluation.tasks.interests.answers import Answer, Answers


def warn_of_bare_names(model: str, answers: Answers) -> None:
    named = [answer for answer in answers if isinstance(answer, Answer) and (answer.interests or answer.bare_names)]
    uncited = [answer for answer in named if not any(interest.item_ids for interest in answer.interests)]
    if 2 * len(uncited) > len(named):
        warn(f"{model} gives names with no citations, which score 0 here. Use --protocol tags, or judged.")


def warn_of_foreign_citations(model: str, cases: Sequence[Case], answers: Answers) -> None:
    """History ids recur in every release, so answers for another one would otherwise just score badly."""
    cited = known = 0
    for case, answer in zip(cases, answers, strict=True):
        if isinstance(answer, Answer):
            ids = {item_id for interest in answer.interests for item_id in interest.item_ids}
            cited += len(ids)
            known += sum(case.history.catalogue.ids[item] in ids for item in set(case.history.items.tolist()))
    if 2 * known < cited:
        warn(f"Only {known / cited:.0%} of the ids that {model} cites are in their history. Check its data.")
