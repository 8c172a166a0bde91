"""Finds the run that a label or a file names. A label stands for its latest attempt, even a failed one."""

from collections import defaultdict
from pathlib import Path

from gist_data.errors import GistError, suggest
from gist_data.evaluation.boards.rows import distinct_labels
from gist_data.evaluation.results import Run, RunHeader
from gist_data.evaluation.stored.folder import latest_attempt, load_runs, run_path, started_path
from gist_data.evaluation.stored.runs import read_run


class Finder:
    def __init__(self, results: Path) -> None:
        self._results = results
        self.boards: dict[str, list[Run]] = defaultdict(list)
        stored_runs = load_runs(results) if (results / "runs").is_dir() else []
        for run in stored_runs:
            self.boards[run.board_id].append(run)
        self._labels = {
            run.id: label
            for runs in self.boards.values()
            for run, label in zip(runs, distinct_labels(runs), strict=True)
        }
        attempts = [latest_attempt(results, run) for runs in self.boards.values() for run in runs]
        self._attempts = sorted(attempts, key=lambda run: (run.started_at or 0, run.written_at))

    def runs_named(self, name: str) -> list[Run]:
        """Finds runs by label, by id, by file or else by model. The latest is last."""
        if self.is_file(name):
            return [read_run(Path(name))]
        found = self._labelled(name) or [run for run in self._attempts if name == run.model]
        if not found and started_path(self._results, name).exists():
            raise GistError(f"The run of '{name}' stopped before it was stored, or is still going. Evaluate it again.")
        if not found:
            labels = self._labels.values()
            hint = suggest(name, labels) if labels else "Name the folder that `gist-data evaluate --results` wrote."
            raise GistError(f"'{name}' is no run's label in {self._results}, and no run's file. {hint}")
        return found

    def is_file(self, name: str) -> bool:
        return not self._labelled(name) and Path(name).is_file()

    def latest(self, name: str, runs: list[Run]) -> Run:
        """Returns the latest of the runs that `runs_named` gave. The name must not fit several rows of its board."""
        latest = runs[-1]
        rivals = [run for run in runs if run.board_id == latest.board_id]
        if len(rivals) > 1 and self._labels[latest.id] != name:
            choices = "; ".join(f"{run_path(self._results, run)} ({_setup(run)})" for run in rivals[:10])
            raise GistError(f"'{name}' fits {len(rivals)} runs. Name one by its file: {choices}.")
        return latest

    def has_failed_since(self, run: RunHeader) -> bool:
        """Says whether a later attempt under the run's name stopped, or gave no usable run."""
        if started_path(self._results, run.attempt_name or run.label).exists():
            return True
        same_label = [other for other in self._attempts if other.label == run.label]
        if not same_label:
            return False
        last = same_label[-1]
        return (last.started_at or 0) > (run.started_at or 0) and not last.is_usable

    def _labelled(self, name: str) -> list[Run]:
        return [run for run in self._attempts if name in (self._labels[run.id], run.label, run.id)]


def _setup(run: Run) -> str:
    board = run.board
    parts = (run.label, board["data"], board.get("protocol", board["task"]), f"{board['histories']:,} histories")
    return ", ".join([*parts, *filter(None, [run.variant.get("base_url")])])
