"""Scripted readers and the baselines on the stream task, on real texts with people's labels."""

import os
import shutil

from benchmarks.common import benchmark_key, parser, print_table
from benchmarks.labels import built_from_public_texts
from benchmarks.scoring import LABELS, readers_of
from benchmarks.texts import mind, reddit
from gist_data.api.scoring import score_models
from gist_data.evaluation.settings import Settings
from gist_data.evaluation.tasks.stream.baselines import BASELINES
from tests.support.updaters import updaters_of

_FIGURES = ("score", "steps_to_pick_up", "steps_to_drop", "carried", "tokens_per_history", "tokens_afresh")


def main() -> None:
    folder = parser(__doc__).parse_args().folder / "stream"
    os.environ["GIST_DATA_KEY"] = benchmark_key(0)
    for name, texts in {"Reddit": reddit(), "MIND": mind()}.items():
        release, results = built_from_public_texts(folder / name, texts, LABELS["people"]), folder / name / "results"
        shutil.rmtree(results, ignore_errors=True)
        models = {**updaters_of(readers_of(texts)), **dict.fromkeys(BASELINES)}
        scored = score_models(release, models, Settings(task="stream"), results)
        print(scored.board.title, *scored.board.notes, sep="\n")
        print_table((name, *_FIGURES), ([row.label, *map(row.document.get, _FIGURES)] for row in scored.rows))


if __name__ == "__main__":
    main()
