"""Evaluates models on a task, and stores each run as it ends."""

from collections.abc import Mapping
from pathlib import Path

from gist_data.display.progress import say, warn
from gist_data.errors import GistError
from gist_data.evaluation.details import write_events
from gist_data.evaluation.profilers.chat import Estimate, Servers
from gist_data.evaluation.results import Run
from gist_data.evaluation.settings import Settings
from gist_data.evaluation.store import ceiling_path, note_start, save_run
from gist_data.evaluation.task import Profiler, Task
from gist_data.evaluation.tasks import task_named
from gist_data.llm.cost import Budget


def evaluate_models(data: Path, models: Mapping[str, Profiler], settings: Settings, results: Path) -> list[Run]:
    if settings.name and len(models) > 1:
        raise GistError("--name labels one run. Give one --model with it.")
    note_start(results, settings.name)
    servers = Servers(settings, results)
    task = _open_task(data, settings, results, servers)
    runs = []
    for model, profiler in models.items():
        say(f"Evaluating {model}")
        run = task.run(model, profiler)
        run.name = settings.name
        write_events(results, run, task.benchmark, task.cases)
        save_run(results, run)
        runs.append(run)
        _warn_of_trouble(run, servers.budget)
    if runs[-1].is_complete and not ceiling_path(results, runs[-1].board_id).exists():
        key = task.answer_key()
        if key and key.is_complete:
            key.write(ceiling_path(results, key.board_id))
    return runs


def estimate_models(data: Path, models: Mapping[str, Profiler], settings: Settings, results: Path) -> list[Estimate]:
    task = _open_task(data, settings, results, Servers(settings, results))
    return [task.estimate(model, profiler) for model, profiler in models.items()]


def _open_task(data: Path, settings: Settings, results: Path, servers: Servers) -> Task:
    if data.is_dir() and results.resolve().is_relative_to(data.resolve()):
        raise GistError("A published release is never changed. Choose a results folder outside it.")
    task = task_named(settings.task)(data, settings, results, servers)
    given = settings.model_dump(exclude_defaults=True)
    if unused := [flag for name, flag in Settings.TASK_OPTIONS.items() if name in given and name not in task.options]:
        warn(f"The {settings.task} task does not use {', '.join(unused)}. The scores are the same without.")
    return task


def _warn_of_trouble(run: Run, budget: Budget) -> None:
    errors = [outcome.error for outcome in run.outcomes if outcome.error and not outcome.is_refused]
    if refusals := [outcome.error for outcome in run.outcomes if outcome.is_refused]:
        warn(
            f"{len(refusals):,} histories are unscored, the first as {refusals[0]}. "
            "Loosen the server's filter or reword the prompt, and run again."
        )
    if errors and budget.is_spent:
        warn(f"The budget of {budget.limit:g} is spent, with {len(errors):,} histories unscored. Run again to go on.")
    elif errors:
        warn(f"{len(errors):,} histories are unscored, the first because of: {errors[0]}. Run again to retry them.")
    if run.outcomes and all(outcome.status == "unparsable" for outcome in run.outcomes):
        warn(f"No answer of {run.model} could be read, so it scores 0. Check the form of its answers.")
    if cut_off := run.usage.get("cut_off_replies"):
        warn(f"{cut_off:,} replies of {run.model} were cut off, which may lower its score. Raise --max-tokens.")
