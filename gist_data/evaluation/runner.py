"""The runner: it puts a task's questions to any profiler, has the task mark the answers, and stores the run."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gist_data.display.progress import say, warn
from gist_data.errors import GistError
from gist_data.evaluation.judges import open_judge
from gist_data.evaluation.profilers.base import Profiler
from gist_data.evaluation.profilers.baseline import BaselineProfiler
from gist_data.evaluation.profilers.choice import Source, open_profiler
from gist_data.evaluation.profilers.estimate import Estimate, estimate_of
from gist_data.evaluation.profilers.servers import Servers
from gist_data.evaluation.recording import record_run
from gist_data.evaluation.results import Run
from gist_data.evaluation.settings import Settings, flag_of
from gist_data.evaluation.stored.details import write_events
from gist_data.evaluation.stored.folder import ceiling_path, note_end, note_start, save_run
from gist_data.evaluation.stored.runs import write_run
from gist_data.evaluation.task import Task
from gist_data.evaluation.tasks import task_named
from gist_data.evaluation.trouble import how_to_resume, warn_of_trouble

ANSWER_KEY = "answer key"


class Runner:
    """Runs one task, for any number of profilers. They share one store of replies and one budget."""

    def __init__(self, task: Task[Any, Any], servers: Servers) -> None:
        self.task = task
        self.servers = servers

    def profiler(self, name: str, source: Source) -> Profiler:
        task = self.task
        if isinstance(source, Path) and task.predictions_refusal:
            raise GistError(task.predictions_refusal)
        return open_profiler(
            name,
            source,
            baseline_named=task.baseline,
            servers=self.servers,
            shortening_option=task.asking.shortening_option,
        )

    def run(self, profiler: Profiler, *, is_reviewed: bool = True) -> Run:
        """Asks and marks, and returns the run without storing it."""
        task = self.task
        if task.settings.judge == profiler.name:
            warn(f"{profiler.name} is judging its own answers, which may favour it.")
        judge = open_judge(task.settings, task.benchmark, self.servers)  # first, so that a wrong setup costs nothing
        check = task.check_judge(judge)
        if check and check.is_weak:
            warn(check.in_words)
        questions = profiler.answerable(task.questions)
        answers = profiler.answer(task.asking, questions)
        if is_reviewed:
            answers = task.review(profiler, answers, judge)
        outcomes = task.mark(questions, answers, judge)
        return record_run(task, profiler, judge, outcomes, check)

    def run_answer_key(self) -> Run | None:
        answer_key = self.task.answer_key()
        if answer_key is None:
            return None
        return self.run(BaselineProfiler(ANSWER_KEY, answer_key), is_reviewed=False)

    def estimate(self, profiler: Profiler) -> Estimate:
        """Returns what a run would still send, and sends nothing."""
        task, settings = self.task, self.task.settings
        estimate = estimate_of(profiler.name, profiler.unsent(task.asking, task.questions), settings)
        if settings.judge_model:
            estimate.judge = estimate_of(settings.judge_model, task.judge_load(), settings)
        return estimate


def evaluate_models(data: Path, models: Mapping[str, Source], settings: Settings, results: Path) -> list[Run]:
    """Runs the models in turn, and stores each run as it ends."""
    if settings.name and len(models) > 1:
        raise GistError("--name labels one run. Give one --model with it.")
    for model in models:
        note_start(results, settings.attempt_name(model))
    runner = _open_runner(data, settings, results)
    runs: list[Run] = []
    for model, source in models.items():
        say(f"Evaluating {model}")
        try:
            run = _run_and_store(runner, runner.profiler(model, source), settings, results)
        except KeyboardInterrupt:
            say(f"Stopped. The replies so far are stored. {how_to_resume(runs)}")
            raise
        warn_of_trouble(run, runner.servers.budget, how_to_resume(runs))
        runs.append(run)
    if runs[-1].is_complete:
        _store_ceiling(runner, ceiling_path(results, runs[-1].board_id))
    return runs


def estimate_models(data: Path, models: Mapping[str, Source], settings: Settings, results: Path) -> list[Estimate]:
    runner = _open_runner(data, settings, results)
    return [runner.estimate(runner.profiler(model, source)) for model, source in models.items()]


def _open_runner(data: Path, settings: Settings, results: Path) -> Runner:
    """The task gets the settings with every option that it does not use at its default."""
    if data.is_dir() and results.resolve().is_relative_to(data.resolve()):
        raise GistError("A published release is never changed. Choose a results folder outside it.")
    task_type = task_named(settings.task)
    given = settings.model_dump(exclude_defaults=True)
    unused = [name for name in Settings.TASK_OPTIONS if name in given and name not in task_type.options]
    task = task_type(data, settings.with_defaults_for(unused), results)
    if unused:
        flags = ", ".join(map(flag_of, unused))
        warn(f"The {settings.task} task does not use {flags}. The scores are the same without.")
    return Runner(task, Servers(settings, results))


def _run_and_store(runner: Runner, profiler: Profiler, settings: Settings, results: Path) -> Run:
    started_at = time.time()
    run = runner.run(profiler)
    run.name = settings.name
    run.attempt_name = settings.attempt_name(profiler.name)
    run.started_at = started_at
    write_events(results, run, runner.task.benchmark, runner.task.cases)
    save_run(results, run)
    if run.is_complete:
        profiler.finish()
    note_end(results, run.attempt_name)
    return run


def _store_ceiling(runner: Runner, path: Path) -> None:
    if path.exists():
        return
    run = runner.run_answer_key()
    if run and run.is_complete:
        write_run(path, run)
