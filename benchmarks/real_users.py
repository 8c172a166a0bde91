"""The future task on real users beside their release, how real items are labelled, and how fast `score` marks."""

import json
import os
import time
from pathlib import Path
from statistics import fmean

import gist_data
from benchmarks.builds import project_of
from benchmarks.common import benchmark_key, parser, print_table
from gist_data.evaluation.tasks import with_all_baselines
from gist_data.pipeline.build import open_build
from gist_data.pipeline.publishing.publish import publish
from gist_data.project.folders import Project
from gist_data.project.request import Request
from tests.support.readers import Readers

HISTORIES = 2_000


def built(project: Project) -> tuple[Path, dict[str, tuple[str, bool]]]:
    """Returns the release, and by item id the build's label and whether it was sure."""
    with open_build(project, Request("1.0.0")) as build:
        folder = project.release_folder("1.0.0")
        if not folder.exists():
            publish(build)
        rows = build.warehouse.rows(
            "select item_id, category_name, is_sure from items join item_categories using (item_key) "
            "join categories using (category_id)"
        )
    return folder, {item_id: (name, is_sure) for item_id, name, is_sure in rows}


def future(project: Project, release: Path) -> None:
    results, rows = project.results_folder("1.0.0"), []
    for model in with_all_baselines(["baseline/all"], "future"):
        cells = [model]
        for real in (project.config_path, None):
            row = gist_data.evaluate(release, model, task="future", n=HISTORIES, results=results, real=real)
            low, high = row["score_interval"]
            cells += [f"{row['score']:.4f} ({low:.4f} to {high:.4f})", f"{row['recall']:.4f}", row["histories"]]
        rows.append(cells)
    print_table(("model", "real NDCG", "recall", "users", "release NDCG", "recall", "histories"), rows)
    boards = json.loads((project.private / "real/leaderboard.json").read_text())["boards"]
    pairs = [pair for board in boards if board["task"] == "future" for pair in board["both_ways"]]
    print_table(("first", "second", "verdict"), ([pair["first"], pair["second"], pair["verdict"]] for pair in pairs))


def labels(project: Project, release: Path, of_the_build: dict[str, tuple[str, bool]]) -> None:
    """A reader who knows the build's labels scores 1 where real items get the very same."""
    unsure: list[bool] = []

    def reader(events: list[gist_data.Event]) -> list[gist_data.Interest]:
        unsure.extend(not of_the_build[event.item_id][1] for event in events)
        return Readers({}, {}).right(events, lambda event: of_the_build[event.item_id][0])

    row = gist_data.evaluate(release, reader, n=HISTORIES, real=project.config_path)
    print_table(("knowing the build's labels", "events it was unsure of"), [[row["score"], fmean(unsure)]])


def speed(release: Path) -> None:
    examples = gist_data.load(release, "train")
    replies = [examples[index - 1].answer if index % 2 else example.answer for index, example in enumerate(examples)]
    started = time.process_time()
    for example, reply in zip(examples, replies, strict=True):
        gist_data.score(example, reply)
    rate = len(replies) / (time.process_time() - started)
    events = fmean(len(example.events) for example in examples)
    print_table(("replies", "events a history", "replies a CPU second"), [[len(replies), events, rate]])


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("data_sets", nargs="*", default=("mind-histories", "amazon-beauty", "movietweetings"))
    options = arguments.parse_args()
    os.environ["GIST_DATA_KEY"] = benchmark_key(0)
    for name in options.data_sets:
        print(f"## {name}\n")
        project = project_of(name, options.folder / "real-users" / name)
        release, of_the_build = built(project)
        future(project, release)
        labels(project, release, of_the_build)
        speed(release)


if __name__ == "__main__":
    main()
