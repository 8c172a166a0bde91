"""Finds the runs that a label or a file names."""

from collections import defaultdict
from pathlib import Path

from gist_data.errors import GistError, suggest
from gist_data.evaluation.boards.leaderboard import distinct_labels
from gist_data.evaluation.results import Run
from gist_data.evaluation.store import latest_attempt, load_runs, run_path


class Finder:
    def __init__(self, results: Path) -> None:
        self._results = results
        self.boards: dict[str, list[Run]] = defaultdict(list)
        for run in load_runs(results) if (results / "runs").is_dir() else ():
            self.boards[run.board_id].append(run)
        self._labelled = [
            pair for runs in self.boards.values() for pair in zip(distinct_labels(runs), runs, strict=True)
        ]

    def runs_named(self, name: str) -> list[Run]:
        """By label, by id, by file or else by model. A label stands for its latest attempt, even a failed one."""
        found = [run for label, run in self._labelled if name in (label, run.id)]
        if not found and Path(name).is_file():
            return [Run.read(Path(name))]
        found = found or [run for _, run in self._labelled if name in (run.label, run.model)]
        if not found:
            labels = [label for label, _ in self._labelled]
            hint = suggest(name, labels) if labels else "Name the folder that `gist-data evaluate --results` wrote."
            raise GistError(f"'{name}' is no run's label in {self._results}, and no run's file. {hint}")
        return [latest_attempt(self._results, run) for run in found]

    def only(self, name: str, runs: list[Run]) -> Run:
        if len(runs) > 1:
            choices = "; ".join(f"{run_path(self._results, run)} ({_setup(run)})" for run in runs[:10])
            raise GistError(f"'{name}' fits {len(runs)} runs. Name one by its file: {choices}.")
        return runs[0]


def _setup(run: Run) -> str:
    board = run.board
    parts = (run.label, board["data"], board.get("protocol", board["task"]), f"{board['histories']:,} histories")
    return ", ".join([*parts, *filter(None, [run.variant.get("base_url")])])
