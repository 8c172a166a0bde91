"""Prepares an evaluation on the control users' own histories. All that it writes lies in the project's .gist/."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from gist_data.config import AFRESH, Config
from gist_data.display.progress import say, warn
from gist_data.errors import GistError
from gist_data.evaluation.data.benchmark import Benchmark, from_release
from gist_data.evaluation.settings import Settings
from gist_data.evaluation.stored.real import link_results, remove_departed
from gist_data.evaluation.tasks import task_named
from gist_data.evidence import UNASSIGNED
from gist_data.pipeline.build import Build, open_build
from gist_data.project.folders import Project
from gist_data.project.records import Record, read_record
from gist_data.project.request import Request
from gist_data.real_users.control import Control, read_control
from gist_data.real_users.labels import label_items
from gist_data.real_users.private_release import passing_folder, write_private_release
from gist_data.release.read import Release
from gist_data.release.verify import content_id
from gist_data.storage.files import digest
from gist_data.text.spread import SpreadEmbedder


@contextmanager
def real_histories(data: Path, config: Path, settings: Settings, *, private: Path, results: Path) -> Iterator[Path]:
    """Yields a folder that a task can open as a release. `results` is only noted, for the release's own runs."""
    release, project = Release.open(data), Project.open(config)
    record = read_record(project, release.manifest["version"])
    if record is None or content_id(record.checksums) != release.content_id:
        raise GistError(
            f"The project at {config} has no record of {release.title}. Name the one that built it, with -c."
        )
    project.create_private_folder()
    private.mkdir(parents=True, exist_ok=True)
    link_results(private, results, project.results_folder(record.version))
    with passing_folder(private) as folder:
        with open_build(dataclasses.replace(project, config=_as_built(project.config, record)), Request()) as build:
            control = _todays_control(build, record, settings)
            opt_outs = digest([file.sha256 for file in build.raw_inputs.hashed("excluded_users")])
            if removed := remove_departed(private, release.content_id, control.present, opt_outs):
                warn(
                    f"The real runs of {', '.join(removed)} held users who have opted out or left the log. "
                    "They are removed, with all stored replies. Evaluate them again."
                )
            benchmark = from_release(release)
            items = _items(build, record, control, benchmark, settings, private)
        write_private_release(folder, control, items, release, benchmark)
        yield folder


def _as_built(config: Config, record: Record) -> Config:
    """Today's log and opt-outs, with the release's window, control and categories."""
    then = record.config
    start = record.window_start if record.read_only_its_window else None
    changes = {
        "window": {name: then["window"][name] for name in ("days", "align", "next")} | {"start": start},
        "panels": {"control": then["panels"]["control"]},
        "cohorts": {"min_events": then["cohorts"]["min_events"]},
        "items": {name: then["items"].get(name) for name in ("category", "parent")},
        "taxonomy": {"keep": AFRESH, "path": None, "llm": None, "label_items": None},
        "privacy": {"exclude_categories": [*then["privacy"]["exclude_categories"], *config.privacy.exclude_categories]},
    }
    return config.model_copy(
        update={name: getattr(config, name).model_copy(update=change) for name, change in changes.items()}
    )


def _todays_control(build: Build, record: Record, settings: Settings) -> Control:
    """It runs no stage that makes a fit, so nothing is charged to a guarantee's ledger."""
    if build.key.id != record.key_id:
        raise GistError(f"Another key built {record.title}, so its control users cannot be found. Restore that key.")
    # The window is set only now, so that a log which the build read whole is not read again in part.
    window = build.config.window.model_copy(update={"start": record.window_start})
    build.config = build.config.model_copy(update={"window": window})
    build.ensure("panels")
    build.ensure("user_segments")
    with_members = task_named(settings.task).learns_from_others
    return read_control(
        build.warehouse, build.workers, build.shards, build.key, n=settings.n, with_members=with_members
    )


def _items(
    build: Build, record: Record, control: Control, benchmark: Benchmark, settings: Settings, private: Path
) -> pd.DataFrame:
    """Returns the items that the task may show, by key."""
    events = control.events
    events = events[events["user_key"].isin(control.users.loc[control.users["is_control"], "user_key"])]
    model = benchmark.catalogue.embedder
    labels = label_items(
        build.warehouse,
        build.config,
        SpreadEmbedder(model.settings, revision=model.revision).storing_in(private),
        np.unique(events["item_key"]),
        release=benchmark,
        record=build.project.record_folder(record.version),
        scratch=build.project.work / "scratch",
    )
    items = build.warehouse.frame(
        "select item_key, item_id, item_text, domain from items semi join events using (item_key)",
        events=control.events[["item_key"]],
    ).set_index("item_key")
    items["category_id"] = labels["category_id"].reindex(items.index, fill_value=UNASSIGNED)
    items = items[~labels["is_excluded"].reindex(items.index, fill_value=False)]
    why = "outside the excluded categories"
    if task_named(settings.task).needs_labels(settings):
        items, why = items[items["category_id"] != UNASSIGNED], "with a sure label"
    share = events["item_key"].isin(items.index).mean()
    kept = f", with the {share:.0%} of their events that are on items {why}" if share < 1 else ""
    say(f"Read {events['user_key'].nunique():,} control users{kept}.")
    return items
