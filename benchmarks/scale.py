"""The whole build on large logs, against one Parquet-to-Parquet copy, and the stages that could grow worst."""

import json
import os
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.common import parser, print_table
from benchmarks.workload import AS_INIT_WRITES, GUARANTEE, Timing, beside, copy_seconds, timed, write_workload
from gist_data.config import Config, Embedding
from gist_data.engine.warehouse import Warehouse
from gist_data.taxonomy.tables import make_labels
from gist_data.text.embeddings import Embedder, unit


def rebuild(config: Path) -> Timing:
    return timed("build", "-c", config, "--version", "1.0.0")


def build(config: Path) -> Timing:
    """From nothing but the key and the cached embeddings."""
    for folder in (".gist", "releases"):
        shutil.rmtree(config.parent / folder, ignore_errors=True)
    return rebuild(config)


def warm_build(config: Path) -> Timing:
    if not (config.parent / "releases").exists():
        build(config)  # fills the embedding cache
    return build(config)


def stage_seconds(config: Path) -> dict[str, float]:
    """As Dagster recorded them for the project's first run."""
    import dagster

    with dagster.DagsterInstance.from_config(str(config.parent / ".gist/dagster")) as instance:
        seconds: Counter[str] = Counter()
        for step in instance.get_run_step_stats(instance.get_runs()[-1].run_id):
            name = step.step_key.removeprefix("scale__")
            seconds["checks" if name.endswith(("_suite", "_verdict")) else name] += step.end_time - step.start_time
    return seconds


def small_log(folder: Path) -> list[tuple[str, str]]:
    config = write_workload(folder / "5m", events=5_000_000, users=10_000)
    return [("5M events", str(warm_build(config))), ("The same, with nothing changed", str(rebuild(config)))]


def against_a_copy(folder: Path) -> list[tuple[str, str]]:
    measured = write_workload(folder / "50m", events=50_000_000, users=100_000)
    small = write_workload(folder / "5m", events=5_000_000, users=10_000)
    if not (small.parent / "releases").exists():
        build(small)  # fills the embedding cache
    rows = []
    for name, config in (("50M events", measured), ("Guaranteed", beside(measured, "dp", AS_INIT_WRITES + GUARANTEE))):
        before, timing, after = copy_seconds(measured.parent), build(config), copy_seconds(measured.parent)
        copy = (before + after) / 2
        rows.append((name, f"{timing}; {timing.seconds / copy:.1f} copies of {copy:.1f} s"))
        print_table(
            (f"Stage: {name}", "Seconds"), ((stage, f"{time:.1f}") for stage, time in stage_seconds(config).items())
        )
    return [*rows, ("With nothing changed", str(rebuild(measured)))]


def larger_log(folder: Path) -> list[tuple[str, str]]:
    return [("200M events", str(build(write_workload(folder / "200m", events=200_000_000, users=400_000))))]


def many_users(folder: Path) -> list[tuple[str, str]]:
    config = write_workload(folder / "1m-users", events=20_000_000, users=1_000_000)
    timing = build(config)
    seconds = stage_seconds(config)
    return [("1M users, 20M events", f"cohorts {seconds['cohorts']:.1f} s; the whole build {timing}")]


def bot(folder: Path) -> list[tuple[str, str]]:
    config = write_workload(folder / "bot", events=5_000_000, users=10_000, bot_events=5_000_000)
    timing = build(config)
    manifest = json.loads((config.parent / "releases/scale/1.0.0/manifest.json").read_text())
    mean_length = manifest["counts"]["events"] / manifest["counts"]["histories"]
    return [("5M events, and a bot with 5M more", f"{timing}; a history has {mean_length:.0f} events, a user 500")]


def catalogue(folder: Path) -> list[tuple[str, str]]:
    if not (folder / "catalogue/ready").exists():
        timed("store-vectors", "--folder", folder, module="benchmarks.scale")
    return [("A taxonomy for 1M items", str(timed("fit-catalogue", "--folder", folder, module="benchmarks.scale")))]


def made_up_texts(folder: Path) -> list[str]:
    os.environ["GIST_DATA_CACHE"] = str(folder / "catalogue")  # made-up vectors stay out of the real cache
    return [f"subject{number % 60} item {number}" for number in range(1_000_000)]


def store_vectors(folder: Path) -> None:
    texts, rng = made_up_texts(folder), np.random.default_rng(0)
    embedder, subjects = Embedder(Embedding()), unit(rng.normal(size=(60, 384)))
    for rows in np.array_split(np.arange(len(texts)), 50):
        embedder.store([texts[row] for row in rows], subjects[rows % 60] + unit(rng.normal(size=(len(rows), 384))))
    (folder / "catalogue/ready").touch()


def fit_catalogue(folder: Path) -> None:
    texts = made_up_texts(folder)
    unused_log = {"events": {"path": "-", "user": "-", "item": "-"}, "signals": {"implicit_positive": "true"}}
    config = Config.model_validate({"name": "catalogue", **unused_log})
    with Warehouse() as warehouse:
        warehouse.put("texts", pa.table({"item_key": np.arange(len(texts)), "item_text": texts}))
        warehouse.rows("create view items as select *, null as source_category, null as source_parent from texts")
        warehouse.rows("create view item_counts as select item_key, 5 as weight, true as is_common from texts")
        make_labels(warehouse, config, Embedder(Embedding()), kept=None, chat=None, folder=folder)


PARTS = {
    "small": small_log,
    "copy": against_a_copy,
    "larger": larger_log,
    "users": many_users,
    "bot": bot,
    "catalogue": catalogue,
}
STEPS = {"store-vectors": store_vectors, "fit-catalogue": fit_catalogue}  # each in a process of its own, for its memory


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    options = arguments.parse_args()
    os.environ["GIST_DATA_KEY"] = "benchmark key".ljust(32, ".")
    if options.parts[0] in STEPS:
        return STEPS[options.parts[0]](options.folder)
    for part in options.parts:
        print_table(("Measure", "Result"), PARTS[part](options.folder.resolve()))


if __name__ == "__main__":
    main()
