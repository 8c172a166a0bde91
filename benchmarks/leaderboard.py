"""What writing a leaderboard costs, from nothing and after one run is added, as runs and histories grow.

Each figure is from a new process: the CPU seconds of the writing itself, and the whole process's peak memory.
"""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import gist_data
from benchmarks.common import ROOT, parser, print_table
from benchmarks.evaluator import hashtagged_videos, write_histories
from gist_data.evaluation.results import Run
from gist_data.evaluation.stored import derived
from gist_data.evaluation.stored.folder import load_runs, run_path
from gist_data.evaluation.stored.runs import write_run

SIZES = ((5, 200), (50, 200), (200, 200), (5, 5_000), (20, 5_000), (50, 5_000))  # runs and histories
# The peak is Linux's VmHWM, since getrusage's starts from that of the parent.
_WRITE = """
import pathlib, re, sys, time
from gist_data.evaluation.boards.publish import write_leaderboard
started = time.process_time()
write_leaderboard(pathlib.Path(sys.argv[1]))
seconds = time.process_time() - started
kilobytes = int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
print(f"{seconds:.2f} s, {kilobytes * 1024 / 1e9:.2f} GB")
"""


def first_run(folder: Path, histories: int) -> Path:
    """Returns a results folder with one run of a baseline, which is kept for the next time."""
    data, results = folder / f"{histories}.csv", folder / f"first-{histories}"
    if not (results / "leaderboard.json").exists():
        write_histories(data, hashtagged_videos(), histories=histories, events=100)
        gist_data.evaluate(data, "baseline/random", results=results)
    return results


def add_run(results: Path, first: Run, number: int) -> None:
    """Stores the first run again with its outcomes shuffled among the histories. Evaluating each would take long."""
    order = np.random.default_rng(number).permutation(len(first.outcomes))
    outcomes = [
        first.outcomes[place].model_copy(update=outcome.model_dump(include={"user_id", "cohort", "segment", "events"}))
        for outcome, place in zip(first.outcomes, order, strict=True)
    ]
    run = first.model_copy(update={"name": f"model {number}", "outcomes": outcomes})
    write_run(run_path(results, run), run)


def written(results: Path) -> str:
    return subprocess.check_output([sys.executable, "-c", _WRITE, results], cwd=ROOT, text=True).strip()


def seconds_to_open(results: Path) -> str:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        started = time.perf_counter()
        page.goto((results / "leaderboard.html").as_uri())
        page.locator("[data-board] td").first.wait_for()
        return f"{time.perf_counter() - started:.1f} s"


def measure(folder: Path, runs: int, histories: int) -> tuple[str, ...]:
    results = folder / f"{runs}-of-{histories}"
    shutil.rmtree(results, ignore_errors=True)
    shutil.copytree(first_run(folder, histories), results, ignore=shutil.ignore_patterns(derived.FOLDER))
    [first] = load_runs(results)
    for number in range(1, runs):
        add_run(results, first, number)
    from_nothing = written(results)
    add_run(results, first, runs)
    return f"{runs:,}", f"{histories:,}", from_nothing, written(results), seconds_to_open(results)


def main() -> None:
    folder = parser(__doc__).parse_args().folder / "leaderboard"
    folder.mkdir(parents=True, exist_ok=True)
    header = ("Runs", "Histories", "Writing from nothing", "Adding one run", "Opening the page")
    print_table(header, (measure(folder, runs, histories) for runs, histories in SIZES))


if __name__ == "__main__":
    main()
