"""The privacy audit's attacks with their scores pooled over five keys, and what they find under raw item weights."""

import os
from collections import defaultdict
from dataclasses import replace

import numpy as np
from gist_data.synthesis.fit.population import fit_population

from benchmarks.common import parser, print_table
from benchmarks.quality import project_of
from gist_data.audit.measure import measure
from gist_data.audit.privacy import Targets, audit_privacy
from gist_data.audit.sides import Exposure, load_exposure, load_sides
from gist_data.pipeline.build import Build, Request, open_build
from gist_data.pipeline.project import Project
from gist_data.pipeline.stages import STAGES
from gist_data.synthesis.draw.histories import draw_histories
from gist_data.synthesis.windows import panel_users, periods

GROUPS = ("members", "light_users", "heaviest", "most_unusual")
IN_THE_PANEL = "user_key % 8 = 0"


def _exposure(build: Build) -> Exposure:
    count = periods(build.config)
    return load_exposure(build.warehouse, load_sides(build.warehouse, *range(count)), count)


def redraw(build: Build, *, histories: int) -> None:
    fit = fit_population(build.warehouse, build.config, build.window_start, "benchmark")
    drawn = draw_histories(fit, build.config.cohorts.model_copy(update={"histories": histories}), build.key)
    build.warehouse.put("histories", drawn.histories)
    build.warehouse.put("history_events", drawn.events)


def weight_by_raw_views(build: Build) -> None:
    """As gist-data 0.1.0 did: by the views of an eighth of the users outside the control, and of the light ones."""
    users = panel_users(build.warehouse, f"panel = 'member' and ({IN_THE_PANEL} or not is_eligible)")
    build.warehouse.rows(
        """
        create or replace table item_pools as
        select period, category_id, item_key, 0.1 + count(user_key)::double as weight
        from item_counts join item_categories using (item_key) left join views using (period, item_key)
        where is_common and is_sure and category_id in (select category_id from item_pools) group by all
        """,
        views=build.workers.query("synthesis/sampled_events", build.shards, users=users, max_events=10**9),
    )
    redraw(build, histories=1)


def audit(build: Build, *, only_the_panel: bool = False) -> dict:
    """Among all members, the few who are exposed show only in the share that is caught."""
    exposure = _exposure(build)
    if only_the_panel:
        sides = exposure.sides
        is_in_panel = build.warehouse.frame(
            f"select {IN_THE_PANEL} as is_in_panel from participants semi join sampled_events using (user_key) "
            "where panel = 'member' order by sample_rank"
        )["is_in_panel"].to_numpy()
        members, cohorts = sides.members.only(is_in_panel[sides.members.owner]), sides.member_cohorts[is_in_panel]
        exposure = replace(exposure, sides=replace(sides, members=members, member_cohorts=cohorts))
    return audit_privacy(exposure, build.config.oracle, np.random.default_rng(0))


def pooled(project: Project, keys: int) -> list[tuple]:
    scores, verdicts = defaultdict(lambda: ([], [])), []
    for key in range(keys):
        os.environ["GIST_DATA_KEY"] = f"benchmark key {key}".ljust(32, ".")
        with open_build(project, Request(), STAGES) as build:
            build.ensure("history_events")
            for histories in (1, 5):
                redraw(build, histories=histories)
                exposure = _exposure(build)
                targets = Targets.of(exposure, build.config.oracle, np.random.default_rng(0))
                found = targets.membership_scores(exposure.sides.histories, exposure.sides.history_cohorts)
                for attack, ways in found.items():
                    for way, ranked in enumerate(map(targets.percentiles, ways)):
                        for group in set(GROUPS) & set(targets.groups):
                            used, control = scores[histories, group, attack, way]
                            used += ranked[targets.groups[group] & targets.was_used].tolist()
                            control += ranked[targets.groups[group] & ~targets.was_used].tolist()
            weight_by_raw_views(build)
            of_panel = audit(build, only_the_panel=True)
            verdicts.append(
                f"{audit(build)['verdict']} (the panel: {of_panel['verdict']}, {of_panel['attack_auc']:.2f})"
            )
            build.warehouse.rows("delete from finished_stages where name in ('pool_items', 'history_events')")

    def strongest(histories: int, group: str) -> str:
        results = [measure(*map(np.array, own), 1) for name, own in scores.items() if name[:2] == (histories, group)]
        return (
            f"{max(own.auc for own in results):.3f}, {max(own.catch_rate for own in results):.1%}" if results else "–"
        )

    rows = [(project.config.name, count, *(strongest(count, group) for group in GROUPS)) for count in (1, 5)]
    print(f"{project.config.name} under raw weights: {', '.join(verdicts)}\n")
    return rows


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("data_sets", nargs="*", default=("demo", "movietweetings"))
    arguments.add_argument("--keys", type=int, default=5)
    options = arguments.parse_args()
    rows = [row for name in options.data_sets for row in pooled(project_of(name, options.folder / name), options.keys)]
    print_table(("AUC, and the share caught", "Histories a cohort", *GROUPS), rows)


if __name__ == "__main__":
    main()
