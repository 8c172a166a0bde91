"""Says where the model that a server reports differs within a run, or between two runs."""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from gist_data.evaluation.results import RunHeader

_MODELS_SHOWN = 5


class _Asked(NamedTuple):
    label: str
    name: str  # the one that was asked for
    reported: dict[str, int]  # replies, by the model that the server named


def notes_on_reported_models(runs: Sequence[tuple[str, RunHeader]], shown: Callable[[str], str] = str) -> list[str]:
    """Returns notes on the models and on the judges. `runs` come with their labels, and `shown` quotes a name."""
    models = []
    judges = []
    for label, run in runs:
        if reported := run.usage.get("reported_models"):
            models.append(_Asked(label, run.model, reported))
        if reported := run.judge_usage.get("reported_models"):
            judges.append(_Asked(label, run.board["judge"], reported))
    return list(dict.fromkeys([*_notes("model", models, shown), *_notes("judge", judges, shown)]))


def _notes(role: str, all_asked: list[_Asked], shown: Callable[[str], str]) -> list[str]:
    notes = []
    for asked in all_asked:
        if len(asked.reported) > 1:
            notes.append(f"The {role} changed within {shown(asked.label)}: {_listed(asked.reported, shown)}.")
    for first, second in itertools.pairwise(sorted(all_asked, key=lambda asked: asked.name)):
        if first.name == second.name and first.reported.keys() != second.reported.keys():
            notes.append(
                f"The {role} behind {shown(first.name)} differs: {_listed(first.reported, shown)} in "
                f"{shown(first.label)}, and {_listed(second.reported, shown)} in {shown(second.label)}."
            )
    return notes


def _listed(reported: dict[str, int], shown: Callable[[str], str]) -> str:
    commonest = sorted(reported, key=lambda model: -reported[model])[:_MODELS_SHOWN]
    total = sum(reported.values())
    return " and ".join(f"{shown(model)} ({reported[model]:,} of {total:,} replies)" for model in commonest)
