"""The tasks, in the order in which their boards are shown. Each is a folder."""

from typing import Any

from gist_data.errors import GistError, suggest
from gist_data.evaluation.task import Task
from gist_data.evaluation.tasks.future.task import FutureTask
from gist_data.evaluation.tasks.interests.task import InterestsTask
from gist_data.evaluation.tasks.probes.task import ProbesTask
from gist_data.evaluation.tasks.stream.task import StreamTask

ALL_BASELINES = "baseline/all"
TASKS: dict[str, type[Task[Any, Any]]] = {
    "interests": InterestsTask,
    "future": FutureTask,
    "probes": ProbesTask,
    "stream": StreamTask,
}


def task_named(name: str) -> type[Task[Any, Any]]:
    if name not in TASKS:
        raise GistError(f"This gist-data has no task '{name}'. {suggest(name, TASKS)}")
    return TASKS[name]


def with_all_baselines(models: list[str], task: str) -> list[str]:
    """Returns the distinct names, with the task's baselines in place of baseline/all."""
    baselines = task_named(task).baselines
    names: list[str] = []
    for model in models:
        names += baselines if model == ALL_BASELINES else [model]
    return list(dict.fromkeys(names))
