"""Scores stored runs of the probes task."""

from collections.abc import Sequence
from statistics import fmean

from gist_data.evaluation.intervals import clustered_interval
from gist_data.evaluation.results import Run
from gist_data.evaluation.task import Cell, MarkedRun, Marks, Summary
from gist_data.evaluation.tasks.probes.variants import KINDS

WHOLE_SET = "set"
_MEANINGS = {
    "sets passed": "The share of histories in which every kind of probe passes.",
    "planted": "Finds a topic with just enough support.",
    "mixed": "Finds one whose support is partly explicit and partly implicit.",
    "flipped": "Leaves out the topic when its items were skipped.",
    "short": "Leaves it out when it has one item too few.",
    "repeated": "Leaves it out when only repeats make up the count.",
    "drowned": "Leaves it out when negatives outweigh it.",
}


def summarise(runs: Sequence[MarkedRun]) -> Summary:
    notes = ['Each kind shows its pass rate and 95% interval. A "no" passes only where the planted topic was found.']
    if runs[0].run.left_out:
        notes.append(f"Histories in which no topic could be planted are left out: {runs[0].run.left_out:,}.")
    if skipped := {kind: count for kind, count in runs[0].tallies["skipped"].items() if count}:
        counts = ", ".join(f"{kind} in {count:,}" for kind, count in skipped.items())
        notes.append(f"The signals or the items could not make every kind in every set. Skipped: {counts}.")
    return Summary("probes", score_name="sets passed", notes=notes, meanings=_MEANINGS)


def marks_of(run: Run) -> Marks:
    rates, intervals = {}, {}
    columns: dict[str, Cell] = dict.fromkeys(KINDS)
    for kind in KINDS:
        if asked := [outcome for outcome in run.outcomes if kind in outcome.scores]:
            passes = [outcome.scores[kind] for outcome in asked]
            rates[kind] = fmean(passes)
            low, high = intervals[kind] = clustered_interval(passes, [outcome.cohort for outcome in asked])
            columns[kind] = f"{rates[kind]:.2f} ({low:.2f}–{high:.2f})"
    return Marks(
        outcomes=run.outcomes,
        scores={outcome.user_id: outcome.scores[WHOLE_SET] for outcome in run.outcomes if outcome.scores},
        figures={
            **dict.fromkeys(("ig_precision", "ig_recall", "ig_f1", "is")),
            "probes": rates,
            "probe_intervals": intervals,
            "skipped_probes": _skipped(run),
            "left_out": run.left_out,
            "replies": sum(outcome.replies for outcome in run.outcomes),
        },
        columns=columns,
        tables={},
        parts={
            outcome.user_id: {kind: outcome.scores.get(kind) for kind in KINDS}
            for outcome in run.outcomes
            if outcome.scores
        },
        tallies={"skipped": _skipped(run)},
    )


def _skipped(run: Run) -> dict[str, int]:
    return {kind: sum(kind not in outcome.scores for outcome in run.outcomes if outcome.scores) for kind in KINDS}
