"""Says where the model that a server reports differs within a run, or between two runs."""

import itertools
from collections.abc import Callable, Sequence

from gist_data.evaluation.results import Run

_MODELS_SHOWN = 5


def notes_on_reported_models(runs: Sequence[tuple[str, Run]], shown: Callable[[str], str] = str) -> list[str]:
    """`runs` come with their labels, and `shown` quotes a name."""

    def listed(models: dict[str, int]) -> str:
        commonest = sorted(models, key=lambda model: -models[model])[:_MODELS_SHOWN]
        return " and ".join(
            f"{shown(model)} ({models[model]:,} of {sum(models.values()):,} replies)" for model in commonest
        )

    notes = []
    for role, usage in (("model", "usage"), ("judge", "judge_usage")):
        # Each label, with the name that it asked for and the models that answered.
        asked = [
            (shown(label), run.model if role == "model" else run.board["judge"], models)
            for label, run in runs
            if (models := getattr(run, usage).get("reported_models"))
        ]
        notes += [
            f"The {role} changed within {label}: {listed(models)}." for label, _, models in asked if len(models) > 1
        ]
        asked.sort(key=lambda entry: entry[1])
        for (label, name, models), (other_label, other_name, other_models) in itertools.pairwise(asked):
            if name == other_name and models.keys() != other_models.keys():
                notes.append(
                    f"The {role} behind {shown(name)} differs: {listed(models)} in {label}, "
                    f"and {listed(other_models)} in {other_label}."
                )
    return list(dict.fromkeys(notes))
