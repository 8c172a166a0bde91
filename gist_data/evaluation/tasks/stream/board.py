"""Scores stored runs of the stream task."""

from collections.abc import Sequence
from statistics import fmean

from gist_data.evaluation.intervals import clustered_interval
from gist_data.evaluation.results import Run
from gist_data.evaluation.task import Cell, MarkedRun, Marks, Summary
from gist_data.evaluation.tasks.stream import measures
from gist_data.evaluation.tasks.stream.outcome import StreamOutcome
from gist_data.evaluation.tasks.stream.steps import KINDS, STEPS
from gist_data.llm.cost import CHARACTERS_A_TOKEN

_MEANINGS = {
    "score": "The mean over the steps of the F1 between the named categories and those that all events so far support.",
    "steps to pick up": "How many steps late a new interest is named, up to all five that it lasts.",
    "steps to drop": "How many steps a topic is still named once it is disliked, where it was named before.",
    "carried": "How often a topic with one like a step is named, once those add up to an interest.",
    "tokens": "Read and written for one history. For a function, estimated from its events and its state as text.",
    "afresh": "The same, estimated for reading all events so far at every step, with no state.",
}


def summarise(runs: Sequence[MarkedRun]) -> Summary:
    fullest = max((marked.tallies for marked in runs), key=lambda tallies: tallies["scored"])
    notes = []
    if skipped := {kind: count for kind, count in fullest["skipped"].items() if count}:
        counts = ", ".join(f"{kind} in {count:,}" for kind, count in skipped.items())
        notes.append(f"The signals or the items could not make every kind in every history. Skipped: {counts}.")
    for run, _, tallies in runs:
        if cut := tallies["cut_notes"]:
            notes.append(f"The notes of {run.label} were cut at {cut:,} steps. --notes-length sets the limit.")
    setup = f"running profiles in {STEPS} steps, judged by {runs[0].run.board['judge']}"
    return Summary(setup, notes=notes, meanings=_MEANINGS)


def marks_of(run: Run) -> Marks:
    scored = [outcome for outcome in run.outcomes_of(StreamOutcome) if outcome.scores]
    means: dict[str, float | None] = dict.fromkeys(measures.MEASURES)
    intervals = {}
    for name in measures.MEASURES:
        if measured := [outcome for outcome in scored if name in outcome.scores]:
            values = [outcome.scores[name] for outcome in measured]
            means[name] = fmean(values)
            intervals[name] = clustered_interval(values, [outcome.cohort for outcome in measured])
    by_step = [fmean(scores) for scores in zip(*(outcome.step_scores for outcome in scored), strict=True)]
    tokens, afresh = _tokens(run, scored)
    shown = (measures.STEPS_TO_PICK_UP, measures.STEPS_TO_DROP, measures.CARRIED)
    columns: dict[str, Cell] = {name.replace("_", " "): means[name] for name in shown}
    return Marks(
        outcomes=run.outcomes,
        scores={outcome.user_id: outcome.scores["score"] for outcome in scored},
        figures={
            **means,
            "intervals": intervals,
            "step_scores": by_step,
            "tokens_per_history": tokens,
            "tokens_afresh": afresh,
            "replies": sum(outcome.replies for outcome in run.outcomes),
        },
        columns=columns | {"tokens": tokens, "afresh": afresh},
        tables={
            "Score by step": {str(step): score for step, score in enumerate(by_step, start=1)},
            "Share of planted topics": {
                name.replace("_", " "): means[name] for name in (measures.NEVER_PICKED_UP, measures.NEVER_DROPPED)
            },
        },
        parts={one.user_id: {name: one.scores.get(name) for name in measures.MEASURES} for one in scored},
        tallies={
            "scored": len(scored),
            "skipped": {kind: sum(kind not in outcome.kinds for outcome in scored) for kind in KINDS},
            "cut_notes": sum(outcome.cut_notes for outcome in scored),
        },
    )


def _tokens(run: Run, scored: list[StreamOutcome]) -> tuple[int | None, int | None]:
    """Returns one history's tokens, as spent and afresh. A complete run's own count of tokens sets the rate."""
    characters = sum(outcome.characters for outcome in scored)
    if not characters:
        return None, None
    rate = 1 / CHARACTERS_A_TOKEN
    if run.is_of_a_chat_model and run.is_complete:
        rate = (run.usage["input_tokens"] + run.usage["output_tokens"]) / characters
    afresh = sum(outcome.afresh_characters for outcome in scored)
    return round(rate * characters / len(scored)), round(rate * afresh / len(scored))
