"""Evaluates models on a task, and stores each run as it ends."""

import time
from collections.abc import Mapping
from pathlib import Path

from gist_data.display.progress import say, warn
from gist_data.errors import GistError
from gist_data.evaluation.details import write_events
from gist_data.evaluation.profilers.chat import Estimate, Servers
from gist_data.evaluation.results import Run
from gist_data.evaluation.settings import Settings
from gist_data.evaluation.store import ceiling_path, note_end, note_start, save_run
from gist_data.evaluation.task import Profiler, Task
from gist_data.evaluation.tasks import task_named
from gist_data.llm.cost import Budget
from gist_data.llm.text import quoted

_SHOWN_CHARACTERS = 500


def evaluate_models(data: Path, models: Mapping[str, Profiler], settings: Settings, results: Path) -> list[Run]:
    if settings.name and len(models) > 1:
        raise GistError("--name labels one run. Give one --model with it.")
    for model in models:
        note_start(results, settings.attempt_name(model))
    servers = Servers(settings, results)
    task = _open_task(data, settings, results, servers)
    runs: list[Run] = []
    for model, profiler in models.items():
        say(f"Evaluating {model}")
        started_at = time.time()
        try:
            run = task.run(model, profiler)
            if servers.was_resumed_on_another_model(model):
                run = task.run(model, profiler)
        except KeyboardInterrupt:
            say(f"Stopped. The replies so far are stored. {_how_to_resume(runs)}")
            raise
        run.name, run.attempt_name, run.started_at = settings.name, settings.attempt_name(model), started_at
        write_events(results, run, task.benchmark, task.cases)
        save_run(results, run)
        if run.is_complete:
            servers.finish(model)
        note_end(results, run.attempt_name)
        _warn_of_trouble(run, servers.budget, _how_to_resume(runs))
        runs.append(run)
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


def _how_to_resume(earlier_runs: list[Run]) -> str:
    if finished := [run.model for run in earlier_runs if run.usage and run.is_complete]:
        return f"Run again to go on, without {' and '.join(finished)}, which finished and would be asked afresh."
    return "Run again to go on."


def _warn_of_trouble(run: Run, budget: Budget, how_to_resume: str) -> None:
    errors = [outcome.error.rstrip(".") for outcome in run.outcomes if outcome.error and not outcome.is_refused]
    if refusals := [outcome.error for outcome in run.outcomes if outcome.is_refused]:
        warn(
            f"{len(refusals):,} histories are unscored, the first as {refusals[0]}. "
            "Loosen the server's filter or reword the prompt, and run again."
        )
    if errors and budget.is_spent:
        warn(f"The budget of {budget.limit:g} is spent, with {len(errors):,} histories unscored. {how_to_resume}")
    elif errors:
        warn(f"{len(errors):,} histories are unscored, the first because of: {errors[0]}. {how_to_resume}")
    if run.is_mostly_unreadable:
        example = next(filter(None, (outcome.unreadable_reply for outcome in run.outcomes)), "")
        warn(
            f"Most answers of {run.model} could not be read. Check their form against the prompt's. "
            f"One of them: {quoted(example[:_SHOWN_CHARACTERS])}"
        )
    if cut_off := run.usage.get("cut_off_replies"):
        warn(f"{cut_off:,} answers of {run.model} ran into the cap on tokens, and are read as far as they go.")
