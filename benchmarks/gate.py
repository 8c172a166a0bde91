"""How often the gate passes an equal model and a worse one, by the number of histories.

Scripted readers answer twice on a release of real texts, with mistakes of their own each time. Each trial draws from
their differences in score, with a random sign, so that the two are equal.
"""

import os
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.common import parser, print_table
from benchmarks.labels import built
from benchmarks.scoring import LABELS, board_of, readers_of
from benchmarks.texts import mind
from gist_data.evaluation.boards.compare import FAILING_VERDICTS
from gist_data.evaluation.boards.verdict import DEFAULT_DROP, Difference
from tests.support.readers import Readers

TRIALS = 4_000
SIZES = (30, 100, 300, 1_000, 3_500)
# The task, the share of items that the reader files wrongly, and the share of its answers that are lost.
READERS = {
    "Wrong about 15% of items": ("interests", 0.15, 0),
    "The same, with 10% of its answers unreadable": ("interests", 0.15, 0.1),
    "Wrong about 15%, on probes": ("probes", 0.15, 0),
}


def erring(readers: Readers, wrong_share: float, lost_share: float, seed: int) -> Callable:
    rng, topics = np.random.default_rng(seed), sorted(readers.area_of)

    def profiler(events: list) -> object:
        texts = sorted({event.text for event in events})
        topic = {text: rng.choice(topics) if rng.random() < wrong_share else readers.topic_of[text] for text in texts}
        return None if rng.random() < lost_share else readers.right(events, lambda event: topic[event.text])

    return profiler


def differences_of(release: Path, readers: Readers, task: str, *shares: float) -> NDArray:
    models = {f"run {seed}": erring(readers, *shares, seed) for seed in (1, 2)}
    first, second = (row.marks.scores for row in board_of(release, models, task=task).rows)
    return np.array([first[history] - second[history] for history in first])


def pass_rates(differences: NDArray, *, margin: float = 0, drop: float = 0) -> list[str]:
    rng, rates = np.random.default_rng(0), []
    for size in SIZES:
        trials = rng.choice(differences, (TRIALS, size)) * rng.choice([-1, 1], (TRIALS, size)) - drop
        cohorts = np.arange(size).astype(str).tolist()
        verdicts = Counter(trial.verdict(margin) for trial in Difference.of_each(trials, cohorts))
        rates.append(f"{1 - sum(verdicts[verdict] for verdict in FAILING_VERDICTS) / TRIALS:.1%}")
    return rates


def main() -> None:
    folder = parser(__doc__).parse_args().folder / "scoring"
    os.environ["GIST_DATA_KEY"] = "benchmark key 0".ljust(32, ".")
    texts = mind()
    release, readers = built(folder / "MIND" / "people", texts, LABELS["people"]), readers_of(texts)
    by_reader = {name: differences_of(release, readers, *reader) for name, reader in READERS.items()}
    for title, options in (
        ("An equal model passes", {}),
        ("An equal model passes, with a margin of 0.02", {"margin": 0.02}),
        (f"One that is {DEFAULT_DROP} worse passes", {"drop": DEFAULT_DROP}),
    ):
        rows = [(name, f"{own.std():.2f}", *pass_rates(own, **options)) for name, own in by_reader.items()]
        print_table((title, "Spread", *(f"{size:,}" for size in SIZES)), rows)


if __name__ == "__main__":
    main()
