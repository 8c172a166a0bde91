"""Scripted readers under `evidence`, `tags` and the probes, on real texts through real builds."""

import os
import shutil
import tomllib
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from benchmarks.common import benchmark_key, parser, print_table
from benchmarks.labels import built_from_public_texts
from benchmarks.texts import mind, reddit
from gist_data import Interest
from gist_data.evaluation.boards.leaderboard import Board, boards_of
from gist_data.evaluation.data.benchmark import from_release
from gist_data.evaluation.judges.embedding import EmbeddingJudge
from gist_data.evaluation.runner import evaluate_models
from gist_data.evaluation.settings import Settings
from gist_data.evaluation.tasks.interests.baselines import Baselines
from gist_data.release.read import Release
from tests.support.readers import Readers

NAMES = tomllib.loads(Path(__file__).with_name("names.toml").read_text(encoding="utf-8"))
LABELS = {"people": 'category = "topic"\nparent = "area"\n', "no parents": 'category = "topic"\n', "embeddings": ""}
RIGHT = "Right about every item"
CLUSTERERS = ["Clusters of embeddings, with ideal names", "baseline/clusters"]


def readers_of(texts: pd.DataFrame) -> Readers:
    topics = dict(zip(texts["text"], texts["topic"], strict=True))
    areas = texts.groupby("topic")["area"].first()
    return Readers(topics, areas.to_dict(), NAMES["other_words"], tuple(NAMES["vague"]))


def panel(readers: Readers, release: Path) -> dict[str, Callable | None]:
    return {
        RIGHT: readers.right,
        "The same, with names in other words": readers.in_other_words,
        "The same, with each interest split in two": readers.split_in_two,
        "The same, with lists of keywords as names": readers.keywords,
        **{f"Wrong about {share:.0%} of items": readers.wrong_about(share) for share in (0.05, 0.15, 0.3)},
        "Misses every second interest": readers.misses_every_second,
        "Reads skips as views": readers.reads_skips_as_views,
        "Clusters of embeddings, with ideal names": clusters_with_ideal_names(readers, release),
        "baseline/clusters": None,
        "Claims each topic and its parent": readers.topic_and_parent,
        "Cites only three items": readers.cites_three,
        "Claims parents only": readers.parents_only,
        "Sees explicit signals only": readers.explicit_only,
        "Right citations, vague names": readers.vague,
        "Cites everything liked": readers.cites_everything_liked,
        "Cites everything": readers.cites_everything,
    }


def clusters_with_ideal_names(readers: Readers, release: Path) -> Callable:
    benchmark = from_release(Release.open(release))
    catalogue = benchmark.catalogue
    baselines = Baselines(catalogue, benchmark.popularity, benchmark.rule)
    histories = {tuple(case.history.events()): case.history for case in benchmark.cases}

    def commonest_topic(item_ids: list[str]) -> str:
        texts = [catalogue.texts[catalogue.positions[item_id]] for item_id in item_ids]
        [(topic, _)] = Counter(readers.topic_of[text] for text in texts).most_common(1)
        return topic

    def profiler(events: list) -> list[Interest]:
        clusters = baselines.clusters(histories[tuple(events)])
        return [Interest(commonest_topic(cluster.item_ids), cluster.item_ids) for cluster in clusters]

    return profiler


def board_of(release: Path, models: dict[str, Callable | None], **settings: object) -> Board:
    results = release.parents[2] / "results"
    shutil.rmtree(results, ignore_errors=True)
    evaluate_models(release, models, Settings(split="all", **settings), results)
    return boards_of(results)[0]


def scores_of(release: Path, models: dict[str, Callable | None], **settings: object) -> pd.Series:
    return pd.Series({row.label: row.score for row in board_of(release, models, **settings).rows})[list(models)]


def names_read(release: Path, topics: list[str]) -> tuple[float, float]:
    """Returns the share of reworded right names that `tags` maps rightly, and of absent subjects that it maps."""
    benchmark = from_release(Release.open(release))
    judge = EmbeddingJudge(benchmark.catalogue)
    worded = [(name, topic) for topic in topics for name in NAMES["other_words"][topic]]
    readings = judge.read_names([name for name, _ in worded], benchmark)
    is_right = [
        reading.is_close and benchmark.category_names[reading.best] == topic
        for reading, (_, topic) in zip(readings, worded, strict=True)
    ]
    return np.mean(is_right), np.mean([reading.is_close for reading in judge.read_names(NAMES["absent"], benchmark)])


def main() -> None:
    folder = parser(__doc__).parse_args().folder / "scoring"
    os.environ["GIST_DATA_KEY"] = benchmark_key(0)
    scores = {}
    probes = []
    others = []
    for name, texts in (("Reddit", reddit()), ("MIND", mind())):
        readers = readers_of(texts)
        releases = {
            labels: built_from_public_texts(folder / name / labels, texts, settings)
            for labels, settings in LABELS.items()
        }
        for labels, release in releases.items():
            scores[f"{name}, {labels}"] = scores_of(release, panel(readers, release))
        release = releases["people"]
        under_strict = {RIGHT: readers.right, "keywords": readers.keywords, "baseline/clusters": None}
        probed = {
            RIGHT: readers.right,
            "Ignores negatives": readers.ignores_negatives,
            "Counts repeats": readers.counts_repeats,
        }
        for row in board_of(release, probed | {"baseline/clusters": None}, task="probes").rows:
            probes.append((name, row.label, row.score, *row.marks.figures["probes"].values()))
        under_tags = {"other words": readers.in_other_words, "vague": readers.vague, "baseline/clusters": None}
        both = pd.DataFrame(scores)[[f"{name}, people", f"{name}, embeddings"]]
        others.append(
            (
                name,
                spearmanr(both.drop(index=CLUSTERERS)).statistic,
                spearmanr(both).statistic,
                *scores_of(release, under_strict, protocol="strict"),
                *scores_of(release, under_tags, protocol="tags"),
                *names_read(release, sorted(readers.area_of)),
            )
        )
    print_table(("Under evidence, with labels from", *scores), pd.DataFrame(scores).itertuples())
    print_table(("Probes", "Reader", "Sets", "planted", "mixed", "flipped", "short", "repeated", "drowned"), probes)
    strict = ("strict: right", "keywords", "clusters")
    tags = ("tags: other words", "vague", "clusters")
    print_table(
        (
            "",
            "Ranks under embedding labels agree",
            "With the clusterers",
            *strict,
            *tags,
            "Right names mapped",
            "Absent ones",
        ),
        others,
    )


if __name__ == "__main__":
    main()
