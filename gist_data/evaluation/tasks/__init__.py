"""The tasks, in the order in which their boards are shown. Each is a folder."""

from gist_data.errors import GistError, suggest
from gist_data.evaluation.task import Task
from gist_data.evaluation.tasks.future.task import FutureTask
from gist_data.evaluation.tasks.interests.task import InterestsTask
from gist_data.evaluation.tasks.probes.task import ProbesTask

TASKS: dict[str, type[Task]] = {"interests": InterestsTask, "future": FutureTask, "probes": ProbesTask}


def task_named(name: str) -> type[Task]:
    if name not in TASKS:
        raise GistError(f"This gist-data has no task '{name}'. {suggest(name, TASKS)}")
    return TASKS[name]
