"""What ε a month a log of 100,000 users can afford for three years, and one real build at that ε."""

import math
import os
import shutil

import numpy as np

from benchmarks.common import benchmark_key, parser, print_table
from benchmarks.workload import CONFIG, write_workload
from gist_data.audit.item_forecast import ItemForecast
from gist_data.config import Privacy
from gist_data.demo.videos import TOPICS, make_videos
from gist_data.pipeline.build import Build, open_build
from gist_data.pipeline.publishing.publish import publish
from gist_data.pipeline.stages import AUDITS
from gist_data.project.folders import Project
from gist_data.project.request import Request
from gist_data.synthesis.measure.accounting import epsilon_of, members_needed, rho_of
from gist_data.synthesis.viewers import UNIT, item_totals

_USERS, _EVENTS, _ITEMS, _RELEASES = 100_000, 10_000_000, 20_000, 36
_BUDGETS, _BUILT_BUDGET = (2, 4, 8, 16), 8
_DELTA = Privacy().delta


def monthly_epsilon(budget: float) -> float:
    """Rounded down, so that the last release still fits."""
    return math.floor(100 * epsilon_of(rho_of(budget, _DELTA) / _RELEASES, _DELTA)) / 100


def print_what_budgets_afford(build: Build) -> None:
    """The items' share comes from this log's true counts, with each budget's noise drawn afresh."""
    built_sigma, built_rho = build.summary("noisy_items")["sigma"], sum(build.protection.rho.values())
    views, viewers = (item_totals(build.warehouse, column, 1) for column in ("clipped_views", "viewers"))
    min_viewers, unused = build.config.items.min_viewers, np.empty(0)  # `coverage` needs no categories
    rows = []
    for budget in _BUDGETS:
        rho = rho_of(epsilon := monthly_epsilon(budget), _DELTA)
        sigma = built_sigma * math.sqrt(built_rho / rho)
        forecast = ItemForecast(views / UNIT, sigma, 1, min_viewers, viewers[0], unused, unused, seed=0)
        needed = members_needed(rho, categories=len(TOPICS), periods=1)
        total = epsilon_of(_RELEASES * rho, _DELTA)
        rows.append([budget, f"{epsilon:g}", f"{total:.2f}", f"{needed:,}", f"{forecast.coverage():.0%}"])
    print_table(("Budget", "ε a month", "Total ε", "Members needed", "Views on releasable items"), rows)


def main() -> None:
    folder = parser(__doc__).parse_args().folder / "budget"
    os.environ["GIST_DATA_KEY"] = benchmark_key(0)
    shutil.rmtree(folder, ignore_errors=True)
    config = write_workload(folder, events=_EVENTS, users=_USERS, items=_ITEMS)
    labelled = make_videos(_ITEMS, np.random.default_rng(0))[["video_id", "caption", "category"]]
    labelled.to_json(folder / "captions.jsonl", orient="records", lines=True)
    config.write_text(
        f'{CONFIG}category = "category"\n[window]\nstart = 2026-03-01\n'
        f"[privacy]\nepsilon = {monthly_epsilon(_BUILT_BUDGET)}\nbudget = {_BUILT_BUDGET}\n"
    )
    with open_build(Project.open(config), Request("1.0.0")) as build:
        print_what_budgets_afford(build)
        print(f"At ε = {build.config.privacy.epsilon}:", build.summary("item_counts"), flush=True)
        for audit in AUDITS:
            print(f"{audit}: {build.summary(audit)['verdict']}. {build.summary(audit)['reason']}", flush=True)
        print(publish(build).folder)


if __name__ == "__main__":
    main()
