"""Scores stored runs of the interests task, and slices them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean, median
from typing import Any

from gist_data.evaluation.judges.base import NO_SUBJECT, SEVERAL_SUBJECTS
from gist_data.evaluation.results import Run, RunHeader
from gist_data.evaluation.settings import JUDGED, POOLED
from gist_data.evaluation.task import Cell, MarkedRun, Marks, Summary
from gist_data.evaluation.tasks.interests import conduct, slices
from gist_data.evaluation.tasks.interests.metrics import Scores, score
from gist_data.evaluation.tasks.interests.outcome import InterestsOutcome
from gist_data.evaluation.tasks.interests.protocols import PROTOCOLS
from gist_data.evidence import UNASSIGNED

MODELS_FOR_A_POOLED_ORACLE = 3
# By their field in leaderboard.json: the attribute of Scores, and the heading.
_METRICS = {
    "ig_precision": ("ig_precision", "precision"),
    "ig_recall": ("ig_recall", "recall"),
    "ig_f1": ("ig_f1", "F1"),
    "is": ("specificity", "specificity"),
    "score": ("score", "score"),
}
_MEANINGS = {
    "score": "The harmonic mean of F1 and specificity, averaged over histories. Under tags it is F1.",
    "precision": "How much of what the model claims is borne out by the history.",
    "recall": "How much of the history's true interests it finds.",
    "F1": "The harmonic mean of precision and recall: groundedness.",
    "specificity": "Whether each interest's name says what its items are about.",
}
_JUDGED_MEANINGS = {
    "score": "The product of precision, recall and specificity, averaged over histories.",
    "precision": "The share of an interest's citations that the judge accepts. An unverified interest counts as 0.",
    "recall": "The share of the history's liked items that a verified interest covers.",
    "specificity": "How much a name narrows the catalogue: 1 if it fits none of the decoys, and 0 if it fits them all.",
}
_CLUSTERS = "baseline/clusters"

Scorer = Callable[[InterestsOutcome], Scores]


def summarise(marked_runs: Sequence[MarkedRun]) -> Summary:
    runs = [marked.run for marked in marked_runs]
    settings, notes = runs[0].board, []
    is_judged = settings["protocol"] == JUDGED
    if runs[0].left_out:
        cause = "that hold every item, and so have no decoys," if is_judged else "with an empty oracle"
        notes.append(f"Histories {cause} are left out: {runs[0].left_out:,}.")
    if is_pooled(runs):
        notes.append("The oracle is pooled from these models, so adding one changes the others' scores.")
    elif settings["oracle"] == POOLED:
        notes.append(
            f"A pooled oracle needs {MODELS_FOR_A_POOLED_ORACLE} models. "
            "Evaluate more into this folder, or give --oracle FILE."
        )
    if settings["protocol"] == "paper" and "revision" not in settings:
        notes.append("These runs did not join the oracle as GISTBench does. Evaluate again for a corrected board.")
    notes += [f"{run.model} judged its own answers." for run in runs if run.model == settings["judge"]]
    if any(map(_is_favoured, runs)):
        notes.append(
            f"{_CLUSTERS} is shown but not ranked, since it groups items as these labels do. "
            "To compare it with a model, use --protocol judged, which needs no labels."
        )
    warnings: list[str] = []
    if checks := [run.judge_check for run in runs if run.judge_check]:
        check = max(checks, key=lambda check: check.answered)
        (warnings if check.is_weak else notes).append(check.in_words)
    if is_judged:
        notes.append("This board has no ceiling. Nobody reaches 1, since some likes belong to no interest.")
    oracle = "" if is_judged else f" {settings['oracle']} oracle,"
    return Summary(
        setup=f"{settings['protocol']} protocol,{oracle} judged by {settings['judge']}",
        notes=[*notes, *conduct.notes(marked_runs)],
        meanings=(_JUDGED_MEANINGS if is_judged else _MEANINGS) | conduct.meanings(runs[0]),
        warnings=warnings,
        why_below_1=_why_below_1(settings["protocol"], marked_runs[0].figures),
    )


def _is_favoured(run: RunHeader) -> bool:
    has_embedding_labels = run.labels is not None and run.labels.source == "embedding"
    return run.model == _CLUSTERS and has_embedding_labels and run.board["protocol"] in ("evidence", "tags")


def _why_below_1(protocol: str, key_figures: dict[str, Any]) -> str:
    if protocol in ("strict", "paper"):
        return "the judge reads single items, and does not tie every one to its category's name"
    if (key_figures["is"] or 1) < 1 and key_figures["ig_f1"] == 1:
        return "the judge takes some categories' own names for those of other categories"
    return "some categories' own names are too alike, or too vague, to be told apart"


def marks_of(run: Run) -> Marks:
    """With a pooled oracle, a run has no scores by itself."""
    return _marks(run, None if run.board["oracle"] == POOLED else PROTOCOLS[run.board["protocol"]].score)


def is_pooled(runs: Sequence[RunHeader]) -> bool:
    return runs[0].board["oracle"] == POOLED and len({run.model for run in runs}) >= MODELS_FOR_A_POOLED_ORACLE


def pooled_marker(runs: Iterable[Run]) -> Callable[[Run], Marks]:
    pooled: dict[str, set[int | str]] = defaultdict(set)
    for outcome in (outcome for run in runs for outcome in run.outcomes_of(InterestsOutcome)):
        pooled[outcome.user_id] |= {
            claim.interest.casefold() if claim.category_id is None else claim.category_id
            for claim in outcome.claims
            if claim.is_verified and claim.category_id != UNASSIGNED
        }
    return lambda run: _marks(run, lambda outcome: score(outcome.claims, oracle_size=len(pooled[outcome.user_id])))


def _marks(run: Run, scorer: Scorer | None) -> Marks:
    outcomes = run.outcomes_of(InterestsOutcome)
    scored = [(outcome, scorer(outcome)) for outcome in outcomes if scorer and outcome.status != "error"]
    means, medians = _over_histories(fmean, scored), _over_histories(median, scored)
    headings = {name: heading for name, (_, heading) in _METRICS.items()}
    if run.board["protocol"] == JUDGED:
        del headings["ig_f1"]

    reasons = PROTOCOLS[run.board["protocol"]].reasons
    unverified = Counter(reason for outcome in outcomes for reason in _reasons(outcome))
    failures = {reason: unverified[reason] for reason in reasons}
    misses = _wrong_citations(outcomes)
    miss_reasons = [reason for reason in reasons if misses and reason not in (NO_SUBJECT, SEVERAL_SUBJECTS)]
    by_length, by_history = slices.score_by_length(run, scored), slices.score_by_evidence(scored)
    by_interest = slices.recall_by_evidence([outcome for outcome, _ in scored if run.board["oracle"] == "frozen"])
    beside = conduct.of(run)
    return Marks(
        outcomes=run.outcomes,
        scores={outcome.user_id: scores.score for outcome, scores in scored},
        figures={
            **means,
            "median": medians,
            "left_out": run.left_out,
            "replies": sum(outcome.replies for outcome in outcomes),
            "unparsable_replies": sum(outcome.unparsable_replies for outcome in outcomes),
            "interests": sum(len({claim.interest for claim in outcome.claims}) for outcome in outcomes),
            "failures": failures,
            **({"wrong_citations": dict(misses)} if misses else {}),
            "score_by_length": by_length,
            "score_by_evidence": by_history,
            "recall_by_evidence": by_interest,
            "judge_usage": run.judge_usage,
            **({"judge_check": run.judge_check.document} if run.judge_check else {}),
            **beside.figures,
        },
        columns={heading: means[name] for name, heading in headings.items() if name != "score"} | beside.columns,
        tables={
            "Medians": {heading: medians[name] for name, heading in headings.items()},
            "Unverified interests, by reason": {reason.replace("_", " "): count for reason, count in failures.items()},
            "Wrong citations, by reason": {reason.replace("_", " "): misses[reason] for reason in miss_reasons},
            "Score by history length": by_length,
            "Score by the evidence in a history": by_history,
            "Recall by the evidence for an interest": by_interest,
            **beside.tables,
        },
        parts={outcome.user_id: _parts(scores) for outcome, scores in scored},
        faults=beside.faults,
        is_ranked=not _is_favoured(run),
        tallies=beside.tallies,
    )


def _over_histories(statistic: Callable[[list[float]], float], scored: slices.Scored) -> dict[str, Cell]:
    """Returns the statistic of each metric, or None for a metric that the protocol does not have.

    A history with no interest counts for the score alone, since it has nothing to recall.
    """
    figures: dict[str, Cell] = {}
    for name, (attribute, _) in _METRICS.items():
        values = [
            getattr(scores, attribute) for outcome, scores in scored if name == "score" or not outcome.has_no_interest
        ]
        figures[name] = statistic(values) if values and None not in values else None
    return figures


def _parts(scores: Scores) -> dict[str, float | None]:
    return {name: getattr(scores, attribute) for name, (attribute, _) in _METRICS.items() if name != "score"}


def _wrong_citations(outcomes: list[InterestsOutcome]) -> Counter[str]:
    misses: Counter[str] = Counter()
    for outcome in outcomes:
        for claim in outcome.claims:
            if claim.misses:
                misses.update(claim.misses)
    return misses


def _reasons(outcome: InterestsOutcome) -> list[str]:
    """Returns a reason for each interest that is verified in none of its categories."""
    verified = {claim.interest for claim in outcome.claims if claim.is_verified}
    reasons = {claim.interest: claim.reason for claim in outcome.claims if claim.reason}
    return [reason for interest, reason in reasons.items() if interest not in verified]
