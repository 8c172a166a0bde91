"""Scores stored runs of the interests task, and slices them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean, median

import numpy as np

from gist_data.evaluation.results import Run
from gist_data.evaluation.settings import POOLED
from gist_data.evaluation.task import Cell, Marks, Summary
from gist_data.evaluation.tasks.interests.metrics import Scores, groundedness, score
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

Scorer = Callable[[InterestsOutcome], Scores]


def summarise(runs: Sequence[Run]) -> Summary:
    settings, notes = runs[0].board, []
    scorer: Scorer | None = PROTOCOLS[settings["protocol"]].score
    if runs[0].left_out:
        notes.append(f"Histories with an empty oracle are left out: {runs[0].left_out:,}.")
    if settings["oracle"] == POOLED and len({run.model for run in runs}) >= MODELS_FOR_A_POOLED_ORACLE:
        scorer = _pooled_scorer(runs)
        notes.append("The oracle is pooled from these models, so adding one changes the others' scores.")
    elif settings["oracle"] == POOLED:
        scorer = None
        notes.append(
            f"A pooled oracle needs {MODELS_FOR_A_POOLED_ORACLE} models. "
            "Evaluate more into this folder, or give --oracle FILE."
        )
    if settings["protocol"] == "paper" and "revision" not in settings:
        notes.append("These runs did not join the oracle as GISTBench does. Evaluate again for a corrected board.")
    notes += [f"{run.model} judged its own answers." for run in runs if run.model == settings["judge"]]
    return Summary(
        setup=f"{settings['protocol']} protocol, {settings['oracle']} oracle, judged by {settings['judge']}",
        marks=[_marks(run, scorer) for run in runs],
        notes=notes,
        meanings=_MEANINGS,
    )


def _pooled_scorer(runs: Sequence[Run]) -> Scorer:
    pooled: dict[str, set[int | str]] = defaultdict(set)
    for outcome in (outcome for run in runs for outcome in run.outcomes_of(InterestsOutcome)):
        pooled[outcome.user_id] |= {
            claim.interest.casefold() if claim.category_id is None else claim.category_id
            for claim in outcome.claims
            if claim.is_verified and claim.category_id != UNASSIGNED
        }
    return lambda outcome: score(outcome.claims, oracle_size=len(pooled[outcome.user_id]))


def _marks(run: Run, scorer: Scorer | None) -> Marks:
    outcomes = run.outcomes_of(InterestsOutcome)
    scored = [(outcome, scorer(outcome)) for outcome in outcomes if scorer and outcome.status != "error"]
    means = _over_histories(fmean, [scores for _, scores in scored])
    medians = _over_histories(median, [scores for _, scores in scored])

    reasons = PROTOCOLS[run.board["protocol"]].reasons
    unverified = Counter(reason for outcome in outcomes for reason in _reasons(outcome))
    failures = {reason: unverified[reason] for reason in reasons}
    misses = _wrong_citations(outcomes)

    by_length = _by_length(run, scored)
    has_frozen_oracle = run.board["oracle"] == "frozen"
    by_evidence = _by_evidence([outcome for outcome, _ in scored if has_frozen_oracle])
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
            "recall_by_evidence": by_evidence,
            "judge_usage": run.judge_usage,
        },
        columns={heading: means[name] for name, (_, heading) in _METRICS.items() if name != "score"},
        tables={
            "Medians": {heading: medians[name] for name, (_, heading) in _METRICS.items()},
            "Unverified interests, by reason": {reason.replace("_", " "): count for reason, count in failures.items()},
            "Wrong citations, by reason": {reason.replace("_", " "): misses[reason] for reason in reasons if misses},
            "Score by history length": by_length,
            "Recall by the evidence for an interest": by_evidence,
        },
        parts={outcome.user_id: _parts(scores) for outcome, scores in scored},
    )


def _over_histories(statistic: Callable[[list[float]], float], all_scores: list[Scores]) -> dict[str, Cell]:
    """Returns the statistic of each metric, or None for a metric that the protocol does not have."""
    figures: dict[str, Cell] = {}
    for name, (attribute, _) in _METRICS.items():
        values = [getattr(scores, attribute) for scores in all_scores]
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


def _by_length(run: Run, scored: list[tuple[InterestsOutcome, Scores]]) -> dict[str, Cell]:
    """Returns the mean score in the shortest, middle and longest third of the board's histories."""
    lengths = np.array([outcome.events for outcome in run.outcomes])
    tops = np.unique(np.quantile(lengths, [1 / 3, 2 / 3, 1], method="lower"))
    slices: dict[str, Cell] = {}
    for low, high in zip([lengths.min(), *(tops[:-1] + 1)], tops, strict=True):
        values = [scores.score for outcome, scores in scored if low <= outcome.events <= high]
        slices[f"{low:,} to {high:,} events"] = fmean(values) if values else None
    return slices


def _by_evidence(outcomes: list[InterestsOutcome]) -> dict[str, Cell]:
    found: dict[str, list[float]] = {"explicit": [], "implicit": []}
    for outcome in outcomes:
        grounded = groundedness(outcome.claims)
        for category in outcome.oracle:
            found["explicit" if category in outcome.explicit_oracle else "implicit"].append(grounded.get(category, 0))
    return {kind: fmean(values) if values else None for kind, values in found.items()}
