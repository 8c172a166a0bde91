"""How often the gate passes an equal model and a worse one, on a default release of real texts.

A scripted reader answers several times, with mistakes of its own each time, and `compare` gets every pair of its runs.
Those are too few for a rate, so the other tables draw from their differences in score with a random sign.
"""

import itertools
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.common import benchmark_key, parser, print_table
from benchmarks.labels import built
from benchmarks.scoring import LABELS, readers_of
from benchmarks.texts import mind
from gist_data.evaluation.boards.compare import FAILING_VERDICTS, compare_runs
from gist_data.evaluation.boards.leaderboard import boards_of
from gist_data.evaluation.boards.verdict import DEFAULT_DROP, Difference
from gist_data.evaluation.runner import evaluate_models
from gist_data.evaluation.settings import Settings
from tests.support.readers import Readers

TRIALS = 4_000
SMALLER_SIZES = (30, 100, 300, 1_000)
# The task, the share of items that the reader files wrongly, and the share of its answers that are lost.
READERS = {
    "Wrong about 15% of items": ("interests", 0.15, 0),
    "The same, with 10% of its answers unreadable": ("interests", 0.15, 0.1),
    "Wrong about 15%, on probes": ("probes", 0.15, 0),
}


def erring(readers: Readers, wrong_share: float, lost_share: float, seed: int) -> Callable:
    rng, topics = np.random.default_rng(seed), sorted(readers.area_of)

    def profiler(events: list) -> object:
        topic = {text: readers.topic_of[text] for text in sorted({event.text for event in events})}
        topic |= {text: topics[rng.integers(len(topics))] for text in topic if rng.random() < wrong_share}
        return None if rng.random() < lost_share else readers.right(events, lambda event: topic[event.text])

    return profiler


def differences_in(results: Path) -> NDArray:
    """Returns each history's difference in score between the first two runs."""
    first, second, *_ = (row.marks.scores for row in boards_of(results)[0].rows)
    return np.array([first[history] - second[history] for history in first])


def passing_pairs(results: Path, labels: list[str]) -> str:
    verdicts = [compare_runs(results, *pair, margin=0)["verdict"] for pair in itertools.permutations(labels, 2)]
    return f"{sum(verdict not in FAILING_VERDICTS for verdict in verdicts)} of {len(verdicts)}"


def pass_rates(differences: NDArray, *, margin: float = 0, drop: float = 0) -> list[str]:
    rng, rates = np.random.default_rng(0), []
    for size in (*SMALLER_SIZES, len(differences)):
        trials = rng.choice(differences, (TRIALS, size)) * rng.choice([-1, 1], (TRIALS, size)) - drop
        cohorts = np.arange(size).astype(str).tolist()  # a release gives each history its own
        passes = [trial.verdict(margin) not in FAILING_VERDICTS for trial in Difference.of_each(trials, cohorts)]
        rates.append(f"{np.mean(passes):.1%}")
    return rates


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--runs", type=int, default=4, help="of each reader")
    options = arguments.parse_args()
    os.environ["GIST_DATA_KEY"] = benchmark_key(0)
    texts, folder = mind(), options.folder / "gate"
    release, readers = built(folder, texts, LABELS["people"]), readers_of(texts)

    differences, pairs = {}, []
    for number, (name, (task, *shares)) in enumerate(READERS.items()):
        models = {f"run {seed}": erring(readers, *shares, seed) for seed in range(options.runs)}
        results = folder / f"results-{number}"
        evaluate_models(release, models, Settings(task=task), results)
        differences[name] = differences_in(results)
        pairs.append((name, len(differences[name]), differences[name].std(), passing_pairs(results, list(models))))
    print_table(("Reader", "Histories", "Spread of a difference", "Pairs of runs that pass"), pairs)
    for title, gate in (
        ("An equal model passes", {}),
        ("An equal model passes, with a margin of 0.02", {"margin": 0.02}),
        (f"One that is {DEFAULT_DROP} worse passes", {"drop": DEFAULT_DROP}),
    ):
        rows = [(name, *pass_rates(task_differences, **gate)) for name, task_differences in differences.items()]
        print_table((title, *(f"{size:,}" for size in SMALLER_SIZES), "The test split"), rows)


if __name__ == "__main__":
    main()
