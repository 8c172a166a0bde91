"""The whole build on large logs, against one Parquet-to-Parquet copy, and the stages that could grow worst."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.common import parser, print_table
from benchmarks.machines import cluster_that_loses_a_worker, on_one_core
from benchmarks.workload import AS_INIT_WRITES, GUARANTEE, Timing, beside, copy_seconds, timed, write_workload
from gist_data.config import Config, Embedding
from gist_data.engine.warehouse import Warehouse
from gist_data.pipeline.stages import STAGES
from gist_data.release.verify import checksums
from gist_data.taxonomy.tables import make_labels
from gist_data.text.embeddings import Embedder, unit


def rebuild(config: Path) -> Timing:
    return timed("build", "-c", config, "--version", "1.0.0")


def build(config: Path) -> Timing:
    """From nothing but the key and the cached embeddings."""
    for folder in (".gist", "releases"):
        shutil.rmtree(config.parent / folder, ignore_errors=True)
    return rebuild(config)


def stage_seconds(config: Path) -> dict[str, float]:
    """As Dagster recorded them. Stages overlap, so they add up to more than the build's time."""
    import dagster

    with dagster.DagsterInstance.from_config(str(config.parent / ".gist/dagster")) as instance:
        events = instance.get_latest_materialization_events(instance.all_asset_keys())
    recorded = {key.path[-1]: event.asset_materialization for key, event in events.items() if event}
    return {name: recorded[name].metadata["seconds"].value for name in STAGES}


def against_a_copy(folder: Path) -> list[tuple[str, str]]:
    """Each build lies between two copies, since a machine's speed drifts."""
    large = write_workload(folder / "50m", events=50_000_000, users=100_000)
    small = write_workload(folder / "5m", events=5_000_000, users=10_000)
    guaranteed = beside(large, "dp", AS_INIT_WRITES + GUARANTEE)
    for config in (small, large):
        if not (config.parent / "releases").exists():
            build(config)  # fills the embedding cache
    rows, timings, after = [], [], copy_seconds(large.parent)
    for name, config in (("50M events", large), ("The same under a guarantee", guaranteed)):
        before, timing, after = after, build(config), copy_seconds(large.parent)
        copy = (before + after) / 2
        rows.append((name, f"{timing}; {timing.seconds / copy:.1f} times a copy's {copy:.1f} s"))
        timings.append(timing)
    timing = build(small)
    rows.append(("5M events", f"{timing}; {timing.seconds / timings[0].seconds:.2f} of the time for 50M"))
    rows.append(("50M events, with nothing changed", str(rebuild(large))))
    by_build = [stage_seconds(config) for config in (small, large, guaranteed)]
    print_table(
        ("Stage", "5M", "50M", "Guaranteed"),
        ([name, *(f"{seconds[name]:.1f}" for seconds in by_build)] for name in STAGES),
    )
    return rows


def larger_log(folder: Path) -> list[tuple[str, str]]:
    return [("200M events", str(build(write_workload(folder / "200m", events=200_000_000, users=400_000))))]


def many_users(folder: Path) -> list[tuple[str, str]]:
    """Ten times the users, once as active ones and once as visitors, who have a row each but are not profiled."""
    sizes = {
        "100,000 users, 3M events": {"users": 100_000, "events": 3_000_000},
        "1M users, 30M events": {"users": 1_000_000, "events": 30_000_000},
        "10M users, 48M events": {"users": 1_000_000, "events": 30_000_000, "visitors": 9_000_000},
    }
    return [
        (name, str(build(write_workload(folder / f"users-{number}", **size))))
        for number, (name, size) in enumerate(sizes.items())
    ]


def same_bytes(folder: Path) -> list[tuple[str, str]]:
    """Builds on both cores, on one, and on a local Dask cluster that loses a worker."""
    config = write_workload(folder / "5m", events=5_000_000, users=10_000)
    rows = [("Two cores", str(build(config)))]
    expected = checksums(config.parent / "releases/scale/1.0.0")

    def compare(name: str, other: Path) -> None:
        timing = build(other)
        is_same = checksums(other.parent / "releases/scale/1.0.0") == expected
        rows.append((name, f"{timing}; {'the same bytes' if is_same else 'OTHER BYTES'}"))

    with on_one_core():
        compare("One core", beside(config, "one-core", AS_INIT_WRITES))
    with cluster_that_loses_a_worker() as (address, was_killed):
        engine = f'[engine]\nscheduler = "{address}"\nshared = "shared"\n'
        compare("Dask, as the driver saw it", beside(config, "dask", AS_INIT_WRITES + engine))
    return [*rows, ("A worker was killed with a task in hand", str(was_killed.is_set()))]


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
    "copy": against_a_copy,
    "larger": larger_log,
    "users": many_users,
    "same-bytes": same_bytes,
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
