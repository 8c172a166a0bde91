"""The runner: it puts a task's questions to any profiler, has the task mark the answers, and stores the run."""

import contextlib
import dataclasses
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gist_data.display.progress import holding_messages, say, warn
from gist_data.errors import GistError
from gist_data.evaluation.judges import open_judge
from gist_data.evaluation.profilers.base import Profiler
from gist_data.evaluation.profilers.baseline import BaselineProfiler
from gist_data.evaluation.profilers.choice import Source, is_chat_model, open_profiler
from gist_data.evaluation.profilers.estimate import Estimate, Load, estimate_of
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
from gist_data.llm.cost import Budget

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
        repeats = self._repeats(profiler)
        all_answers = iter(profiler.answer(task.asking, [question for questions in repeats for question in questions]))
        outcomes = []
        for repeat, questions in enumerate(repeats):
            answers = [next(all_answers) for _ in questions]
            if is_reviewed:
                with holding_messages() if repeat else contextlib.nullcontext():  # they would be the first's again
                    answers = task.review(profiler, answers, judge)
            for outcome in task.mark(questions, answers, judge):
                outcome.repeat = repeat
                outcomes.append(outcome)
        return record_run(task, profiler, judge, outcomes, check)

    def run_answer_key(self) -> Run | None:
        answer_key = self.task.answer_key()
        if answer_key is None:
            return None
        return self.run(BaselineProfiler(ANSWER_KEY, answer_key), is_reviewed=False)

    def estimate(self, profiler: Profiler) -> Estimate:
        """Returns what a run would still send, and sends nothing."""
        task, settings = self.task, self.task.settings
        repeats = self._repeats(profiler)
        load = profiler.unsent(task.asking, [question for questions in repeats for question in questions])
        estimate = estimate_of(profiler.name, load, settings)
        if settings.judge_model:
            estimate.judge = estimate_of(
                settings.judge_model, sum([task.judge_load()] * len(repeats), Load()), settings
            )
        return estimate

    def _repeats(self, profiler: Profiler) -> list[list[Any]]:
        """Returns the questions of each repeat."""
        questions = profiler.answerable(self.task.questions)
        count = self.task.settings.repeats if profiler.may_vary else 1
        return [[dataclasses.replace(question, repeat=repeat) for question in questions] for repeat in range(count)]


class _Entry(NamedTuple):
    """One run that is to be made."""

    model: str
    source: Source
    settings: Settings
    prompt_name: str | None  # what tells it from the same model's runs with other prompts


def evaluate_models(
    data: Path, models: Mapping[str, Source], settings: Settings, results: Path, *, prompts: Sequence[Path] = ()
) -> list[Run]:
    """Runs the models in turn, each chat model with each of `prompts`, and stores each run as it ends."""
    if settings.name and len(models) > 1:
        raise GistError("--name labels one run. Give one --model with it.")
    note_attempts(models, settings, results, prompts)
    entries = _entries(models, settings, prompts)
    runners = _open_runners(data, entries, results)
    runs: list[Run] = []
    for entry, runner in zip(entries, runners, strict=True):
        say(
            f"Evaluating {entry.settings.name or entry.model}"
            + (f" with {entry.prompt_name}" if entry.prompt_name else "")
        )
        try:
            run = _run_and_store(runner, entry, results)
        except KeyboardInterrupt:
            say(f"Stopped. The replies so far are stored. {how_to_resume(runs)}")
            raise
        warn_of_trouble(run, runner.servers.budget, how_to_resume(runs))
        runs.append(run)
    if runs[-1].is_complete:
        _store_ceiling(runners[-1], ceiling_path(results, runs[-1].board_id))
    return runs


def note_attempts(models: Mapping[str, Source], settings: Settings, results: Path, prompts: Sequence[Path]) -> None:
    for entry in _entries(models, settings, prompts):
        note_start(results, entry.settings.attempt_name(entry.model))


def estimate_models(
    data: Path, models: Mapping[str, Source], settings: Settings, results: Path, *, prompts: Sequence[Path] = ()
) -> list[Estimate]:
    entries, estimates = _entries(models, settings, prompts), []
    for entry, runner in zip(entries, _open_runners(data, entries, results), strict=True):
        estimates.append(runner.estimate(runner.profiler(entry.model, entry.source)))
        if entry.prompt_name:
            estimates[-1].model += f" ({entry.prompt_name})"
    return estimates


def open_task(data: Path, settings: Settings, results: Path) -> Task[Any, Any]:
    """The task gets the settings with every option that it does not use at its default."""
    if data.is_dir() and results.resolve().is_relative_to(data.resolve()):
        raise GistError("A published release is never changed. Choose a results folder outside it.")
    task_type = task_named(settings.task)
    given = settings.model_dump(exclude_defaults=True)
    unused = [name for name in Settings.TASK_OPTIONS if name in given and name not in task_type.options]
    task = task_type(data, settings.with_defaults_for(unused), results)
    task.asking = task.asking.as_in_production(task.settings)
    if unused:
        flags = ", ".join(map(flag_of, unused))
        warn(f"The {settings.task} task does not use {flags}. The scores are the same without.")
    if task.asking.event_template and "time" in task.asking.event_template.fields and not task.benchmark.has_times:
        raise GistError(f"{task.benchmark.title} has no times. Remove {{time}} from --event-template.")
    return task


def _entries(models: Mapping[str, Source], settings: Settings, prompts: Sequence[Path]) -> list[_Entry]:
    prompts = list(dict.fromkeys(prompts))
    names = [path.name for path in prompts]
    if len(set(names)) < len(names):
        names = list(map(str, prompts))
    entries = []
    for model, source in models.items():
        if len(prompts) < 2 or not is_chat_model(model, source):
            entries.append(_Entry(model, source, settings, None))
            continue
        for path, prompt_name in zip(prompts, names, strict=True):
            name = settings.name and f"{settings.name} ({prompt_name})"
            entries.append(
                _Entry(model, source, settings.model_copy(update={"prompt": path, "name": name}), prompt_name)
            )
    return entries


def _open_runners(data: Path, entries: list[_Entry], results: Path) -> list[Runner]:
    """Returns each entry's runner. All are opened first, so that a mistake in the last prompt costs nothing."""
    budget = Budget(entries[0].settings.budget)
    by_prompt: dict[str | None, Runner] = {}
    for entry in entries:
        if entry.prompt_name not in by_prompt:
            task = open_task(data, entry.settings, results)
            by_prompt[entry.prompt_name] = Runner(task, Servers(entry.settings, results, budget))
    return [by_prompt[entry.prompt_name] for entry in entries]


def _run_and_store(runner: Runner, entry: _Entry, results: Path) -> Run:
    started_at = time.time()
    profiler = runner.profiler(entry.model, entry.source)
    run = runner.run(profiler)
    run.name = entry.settings.name
    if entry.prompt_name and not run.name:  # so an edited prompt's run replaces the one before it
        changes = [change for change in run.changes if not change.startswith("prompt ")]
        run.name = f"{run.model} ({', '.join([entry.prompt_name, *changes])})"
    run.attempt_name = entry.settings.attempt_name(profiler.name)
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
