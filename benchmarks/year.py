"""Twelve months of one project, through the schedule and under one budget.

The items are Reddit's titles with their forums as labels, and the users are simulated. Items, topics and users arrive,
users leave and opt out, one build is killed, and one of three models gets worse in the eighth month.
"""

import dataclasses
import datetime
import functools
import itertools
import multiprocessing
import os
import shutil
import time
from collections import Counter
from pathlib import Path
from typing import Any

import dagster as dg
import numpy as np
import pandas as pd

from benchmarks.common import benchmark_key, parser, print_table
from benchmarks.texts import reddit
from dagster_defs import definitions
from dagster_defs.instance import open_instance
from gist_data import Event, Interest, evaluate
from gist_data.api.monitoring import written_trend
from gist_data.config import Embedding
from gist_data.demo.platform import FIRST_DAY
from gist_data.demo.viewers import MONTH_DAYS, make_tastes, make_views
from gist_data.monitoring.budget import budget_in_words
from gist_data.monitoring.change import change_of
from gist_data.monitoring.page import findings_in
from gist_data.monitoring.trend import Trend
from gist_data.project.folders import Project
from gist_data.project.ledger import Ledger
from gist_data.project.records import all_records
from gist_data.synthesis.measure.accounting import rho_of
from gist_data.text.embeddings import Embedder
from tests.support.readers import Readers

_USERS, _MONTHS_OF_A_USER = 6_000, 9  # about 2,500 are active in a month
_OPT_OUTS_A_MONTH = 15
_FIRST_MONTHS_OF_NEW_TOPICS = (4, 7, 10)
_LATER_ITEMS = 0.4  # the share that arrives during the year
_EPSILON, _BUDGET = 2, 8.5
_KILLED_MONTH, _WORSE_MONTH = 3, 8
_USUAL_MISTAKES, _LATER_MISTAKES = 0.15, 0.25  # shares of the items
_DROP = 0.05
_MONTH_VARIABLE = "GIST_DATA_BENCHMARK_MONTH"
_CONFIG = f"""name = "year"
[events]
path = "log/*.parquet"
user = "uid"
item = "video_id"
time = "ts"
exclude_users = "opt_outs.txt"
[signals]
explicit_negative = "reported"
explicit_positive = "liked or shared"
implicit_positive = "watch_ms >= 0.8 * duration_ms"
implicit_negative = "watch_ms < 3000"
[items]
path = "items.parquet"
text = ["text"]
category = "topic"
min_viewers = 0
[users]
path = "users.csv"
segment = "region"
segments = ["north", "south"]
[window]
start = {FIRST_DAY.date()}
[cohorts]
total_histories = 1000
[splits]
train = 0
validation = 0
[privacy]
epsilon = {_EPSILON}
budget = {_BUDGET}
""" + "".join(
    f'[[models]]\nname = "{name}"\nfunction = "benchmarks.year:{name}"\n' for name in ("steady", "slipping", "embedder")
)


@functools.cache
def _readers() -> Readers:
    texts = reddit()
    return Readers(dict(zip(texts["text"], texts["topic"], strict=True)), dict.fromkeys(texts["topic"]))


@functools.cache
def _nearest_topics() -> dict[str, str]:
    texts, topics, embedder = list(_readers().topic_of), sorted(_readers().area_of), Embedder(Embedding())
    nearest = (embedder.embed(texts) @ embedder.embed(topics).T).argmax(axis=1)
    return dict(zip(texts, (topics[index] for index in nearest), strict=True))


def steady(events: list[Event]) -> list[Interest]:
    return _readers().wrong_about(_USUAL_MISTAKES)(events)


def slipping(events: list[Event]) -> list[Interest]:
    has_slipped = int(os.environ[_MONTH_VARIABLE]) >= _WORSE_MONTH
    return _readers().wrong_about(_LATER_MISTAKES if has_slipped else _USUAL_MISTAKES)(events)


def embedder(events: list[Event]) -> list[Interest]:
    """A real model, which never changes: each title goes to the forum whose name is nearest."""
    return _readers().right(events, lambda event: _nearest_topics()[event.text])


class Platform:
    def __init__(self, folder: Path, seed: int) -> None:
        self.folder, self._rng = folder, np.random.default_rng(seed)
        rng, texts = self._rng, reddit()
        topic = pd.factorize(texts["topic"], sort=True)[0]
        arrival = np.where(rng.random(len(texts)) < _LATER_ITEMS, rng.integers(2, 13, len(texts)), 1)
        for month, new_topic in zip(_FIRST_MONTHS_OF_NEW_TOPICS, rng.permutation(topic.max() + 1), strict=False):
            arrival[topic == new_topic] = np.maximum(arrival[topic == new_topic], month)
        self._items = texts.assign(video_id=[f"i{number}" for number in range(len(texts))], arrival=arrival)
        popularity = rng.lognormal(0, 0.5, len(texts))
        self._videos = self._items[["video_id"]].assign(
            topic=topic, thing="", duration_ms=20_000, popularity=popularity
        )
        self._tastes = make_tastes(_USERS, topic.max() + 1, 12, rng)
        self._first_month = rng.integers(2 - _MONTHS_OF_A_USER, 13, _USERS)
        self.opt_outs: list[str] = []
        (folder / "log").mkdir(parents=True)
        regions = pd.DataFrame({"uid": self._tastes.user_ids, "region": rng.choice(["north", "south"], _USERS)})
        regions.to_csv(folder / "users.csv", index=False)
        (folder / "gist.toml").write_text(_CONFIG)

    def live(self, month: int) -> None:
        """Writes a month's log, the catalogue as it then stands, and the opt-outs so far."""
        tastes = self._tastes
        active = np.flatnonzero((self._first_month <= month) & (month < self._first_month + _MONTHS_OF_A_USER))
        of_the_month = dataclasses.replace(
            tastes,
            user_ids=[tastes.user_ids[user] for user in active],
            dislikes=tastes.dislikes[active],
            **{
                name: getattr(tastes, name)[month - 1 : month, active]
                for name in ("interests", "first_day", "last_day")
            },
        )
        start = FIRST_DAY + pd.Timedelta(days=MONTH_DAYS * (month - 1))
        views = make_views(of_the_month, self._videos, start, self._rng)
        catalogue = self._items[self._items["arrival"] <= month]
        views[views["video_id"].isin(catalogue["video_id"])].to_parquet(self.folder / f"log/{month:02}.parquet")
        catalogue[["video_id", "text", "topic"]].to_parquet(self.folder / "items.parquet")
        self.opt_outs += self._rng.choice(of_the_month.user_ids, _OPT_OUTS_A_MONTH, replace=False).tolist()
        (self.folder / "opt_outs.txt").write_text("\n".join(self.opt_outs))


def run_the_schedule(config: Path, month: int) -> list[tuple[str, str]]:
    """Does what the daemon does on the second day after a month. Returns the failed checks' versions and models."""
    defs, failed = definitions(config), []
    day = (FIRST_DAY + pd.DateOffset(months=month, days=1)).to_pydatetime().replace(tzinfo=datetime.UTC)
    with open_instance(Project.open(config)) as instance:
        defs.resolve_sensor_def("year_killed_builds")(dg.build_sensor_context(instance))
        context = dg.build_schedule_context(instance, day, repository_def=defs.get_repository_def())
        for request in defs.resolve_schedule_def("year_monthly").evaluate_tick(context).run_requests or ():
            quiet = {"loggers": {"console": {"config": {"log_level": "ERROR"}}}}
            result = defs.resolve_job_def("year_build_and_score").execute_in_process(
                {**request.run_config, **quiet}, instance=instance, partition_key=request.partition_key
            )
            failed += [
                (str(request.partition_key), check.asset_key.path[-1])
                for check in result.get_asset_check_evaluations()
                if check.check_name == "not_worse" and not check.passed
            ]
    return failed


def kill_the_build(config: Path, month: int) -> None:
    """Kills it as soon as the first part of its fit is stored."""
    fits = config.parent / ".gist/fits"
    stored = set(fits.glob("[!.]*"))
    process = multiprocessing.get_context("spawn").Process(target=run_the_schedule, args=(config, month))
    process.start()
    while set(fits.glob("[!.]*")) == stored:
        if not process.is_alive():
            raise RuntimeError("The build ended before it could be killed.")
        time.sleep(0.02)
    process.kill()
    process.join()


def verdicts_on_a_drop(trend: Trend) -> list[str]:
    verdicts = []
    for before, after in itertools.pairwise(trend.releases.values()):
        for name in ("steady", "embedder"):
            old, new = before.points[name], after.points[name]
            dropped = dataclasses.replace(new, score=new.score - _DROP)
            verdicts.append(change_of(old, dropped, before.baselines_beside(old), after.baselines_beside(new)).verdict)
    return verdicts


def report(project: Project, failed_checks: list[tuple[str, str]]) -> None:
    trend, page = written_trend(project)
    records, names = all_records(project), list(trend["models"])[:4]
    rows: list[list[Any]] = []
    for index, record in enumerate(records):
        categories = len(pd.read_csv(project.release_folder(record.version) / "taxonomy.csv"))
        scores = [trend["models"][name][index]["score"] for name in names]
        spent = trend["budget"]["spent_by_version"][record.version]
        rows.append(
            [index + 1, record.version, categories, (record.opt_outs or {})["matched"], *scores, f"{spent:.2f}"]
        )
    print_table(("Month", "Version", "Categories", "Opt-outs", *names, "Total ε"), rows)
    findings = [
        (finding.version, *finding.names[:1], finding.verdict, finding.reason) for finding in findings_in(trend)
    ]
    print_table(("Version", "Model", "Verdict", "Reason"), findings)
    print(f"Dagster's failed checks: {failed_checks}")
    with open_instance(project) as instance:
        print("Runs:", pd.Series([run.status.value for run in instance.get_runs()]).value_counts().to_dict())

    charged = sum(Ledger(project).spending.charges.values()) / rho_of(_EPSILON, project.config.privacy.delta)
    print(f"The ledger holds {charged:.3f} fits, for {len(records)} releases and the killed build's items (0.35).")
    print(budget_in_words(trend["budget"]))
    if len(records) >= _WORSE_MONTH:
        version = records[_WORSE_MONTH - 1].version
        before = evaluate(project.release_folder(version), steady, results=project.config_path.parent / "truth")
        drop = before["score"] - trend["models"]["slipping"][_WORSE_MONTH - 1]["score"]
        print(f"On the histories of {version}, the change to `slipping` costs {drop:.3f}.")
    verdicts = verdicts_on_a_drop(Trend(project))
    print(f"A drop of {_DROP}, put into any one month of an unchanged model: {Counter(verdicts)}")
    print(f"The page: {page}")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--months", type=int, default=12, choices=range(1, 13))
    arguments.add_argument("--seed", type=int, default=0)
    options = arguments.parse_args()
    os.environ["GIST_DATA_KEY"] = benchmark_key(options.seed)
    folder = options.folder.absolute() / f"year-{options.seed}"
    shutil.rmtree(folder, ignore_errors=True)
    platform, config, failed_checks = Platform(folder, options.seed), folder / "gist.toml", []
    for month in range(1, options.months + 1):
        platform.live(month)
        os.environ[_MONTH_VARIABLE] = str(month)
        if month == _KILLED_MONTH:  # nobody restarts it, so the next month's schedule must catch up
            kill_the_build(config, month)
        else:
            failed_checks += run_the_schedule(config, month)
    report(Project.open(config), failed_checks)


if __name__ == "__main__":
    main()
