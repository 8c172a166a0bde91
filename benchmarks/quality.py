"""Privacy, fidelity and validity on the demo and three real logs, averaged over five keys."""

import os
from pathlib import Path

import pandas as pd

from benchmarks.common import DATA, ROOT, parser, print_table
from gist_data.demo.platform import FIRST_DAY, write_platform
from gist_data.pipeline.build import Request, open_build
from gist_data.pipeline.project import Project
from gist_data.pipeline.stages import AUDITS, STAGES

DATA_SETS = ("demo", "movietweetings", "mind-histories", "amazon-beauty")


def with_changes(project: Project, *, epsilon: float | None, users: int | None, is_public: bool) -> Project:
    """Under a guarantee it has one window, and about so many of the demo's users."""
    config, changes = project.config, {}
    if epsilon:
        start = FIRST_DAY.date() if config.events.time and config.window.align == "calendar" else None
        changes = {
            "privacy": {"epsilon": epsilon, "budget": 1_000},
            "window": {"start": start, "next": False},
            "events": {"query": f"from source where md5_number(uid) % 4000 < {users}"} if users and start else {},
        }
    if is_public:
        changes["items"] = {"min_viewers": 0}
    sections = {name: getattr(config, name).model_copy(update=own) for name, own in changes.items()}
    return Project(project.config_path, config.model_copy(update=sections))


def project_of(name: str, folder: Path) -> Project:
    if name == "demo":
        return Project.open(write_platform(folder).config_path)
    folder.mkdir(parents=True, exist_ok=True)
    example = (ROOT / "examples" / f"{name}.toml").read_text()
    (folder / "gist.toml").write_text(example.replace("../../shared/data", str(DATA)))
    return Project.open(folder / "gist.toml")


def measure(project: Project, key: int) -> dict[str, float]:
    os.environ["GIST_DATA_KEY"] = f"benchmark key {key}".ljust(32, ".")
    with open_build(project, Request(), STAGES) as build:
        privacy, fidelity, validity = map(build.facts, AUDITS)
        cohorts, categories = (
            build.facts("cohorts")["cohorts"],
            build.warehouse.value("select count(distinct category_id) from item_pools"),
        )
    interests = fidelity["measures"]["interests_per_history"]

    def strongest(figure: str, *, presence: bool, groups: tuple[str, ...]) -> float | None:
        rows = [row for row in privacy["attacks"] if (row["attack"] == "rare_item_presence") == presence]
        return max((row[figure] or 0 for row in rows if row["group"] in groups), default=None)

    attacks = {
        "Rare item presence": {"presence": True, "groups": ("everyone", "members", "light_users")},
        "Other attacks on members": {"presence": False, "groups": ("members",)},
        "Other attacks on light users": {"presence": False, "groups": ("light_users",)},
    }
    return {
        **{
            f"{name}, {figure}": strongest(figure, **own)
            for name, own in attacks.items()
            for figure in ("auc", "catch_rate")
        },
        "Strongest attack on the release itself, AUC": privacy["this_release"]["attack_auc"],
        "The same on a plain merge": privacy["merged_auc"],
        "Refits": privacy["refits"],
        **{f"Times the least noise, on {part}": privacy["more_noise"][part] for part in ("items", "tastes")},
        "Real events on releasable items": fidelity["releasable_share"],
        "Cohorts": cohorts,
        "Categories with items": categories,
        **{
            f"{name.replace('_', ' ')}, beyond a real sample": own["synthetic"] - own["real_sample"]
            for name, own in fidelity["measures"].items()
            if own is not interests
        },
        **{
            f"Next window's {name.replace('_', ' ')}, the same": own["synthetic"] - own["real_sample"]
            for name, own in fidelity.get("next_window", {}).get("measures", {}).items()
        },
        "Interests per history, relative to real": interests["synthetic_mean"] / interests["real_mean"],
        "Real or drawn, AUC": fidelity["real_or_drawn_auc"],
        "Rank agreement": validity["rank_agreement"],
        "Mean gap in score": validity["mean_gap"],
        "Score of the same guess for everyone": validity["same_guess_score"],
        "Smallest detectable difference": validity["detectable_difference"],
        **{
            f"Share of keys where {name} passes": float(own["verdict"] == "pass")
            for name, own in zip(AUDITS, (privacy, fidelity, validity), strict=True)
        },
    }


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("data_sets", nargs="*", default=DATA_SETS)
    arguments.add_argument("--keys", type=int, default=5)
    arguments.add_argument("--epsilon", type=float, help="build under this guarantee")
    arguments.add_argument("--users", type=int, help="with --epsilon, how many of the demo's 4,000 users to keep")
    arguments.add_argument("--public", action="store_true", help="with items.min_viewers = 0")
    options = arguments.parse_args()
    means = {}
    for name in options.data_sets:
        project = project_of(name, options.folder / name)
        project = with_changes(project, epsilon=options.epsilon, users=options.users, is_public=options.public)
        means[name] = pd.DataFrame([measure(project, key) for key in range(options.keys)], dtype=float).mean()
    print_table(["Measure", *means], pd.concat(means, axis=1).itertuples())


if __name__ == "__main__":
    main()
