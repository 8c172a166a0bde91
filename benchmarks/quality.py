"""Privacy, fidelity and validity on the demo, MovieTweetings and MovieLens, averaged over five keys."""

import os
from pathlib import Path

import pandas as pd

from benchmarks.common import DATA, ROOT, parser, print_table
from gist_data.demo.platform import FIRST_DAY, write_platform
from gist_data.pipeline.build import Request, open_build
from gist_data.pipeline.project import Project
from gist_data.pipeline.stages import AUDITS, STAGES

DATA_SETS = ("demo", "movietweetings", "movielens")


def with_guarantee(project: Project, epsilon: float, *, users: int | None, next_window: bool) -> Project:
    """With 3,000 histories, and about so many of the demo's users."""
    config = project.config
    start = FIRST_DAY.date() if config.window.align == "calendar" else None
    changes = {
        "privacy": {"epsilon": epsilon},
        "cohorts": {"max_histories": 3_000},
        "window": {"start": start, "next": next_window},
        "events": {"query": f"from source where md5_number(uid) % 4000 < {users}"} if users and start else {},
    }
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
    attacks = {(row["attack"], row["group"]): row["auc"] for row in privacy["attacks"]}
    interests = fidelity["measures"]["interests_per_history"]
    return {
        "Strongest membership attack, AUC": privacy["attack_auc"],
        "The same on a plain merge": privacy["merged_auc"],
        **{f"{attack}, {group}".replace("_", " "): auc for (attack, group), auc in attacks.items()},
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
    arguments.add_argument("--next", action="store_true", help="with --epsilon, release two windows")
    options = arguments.parse_args()
    means = {}
    for name in options.data_sets:
        project = project_of(name, options.folder / name)
        if options.epsilon:
            project = with_guarantee(project, options.epsilon, users=options.users, next_window=options.next)
        means[name] = pd.DataFrame([measure(project, key) for key in range(options.keys)], dtype=float).mean()
    print_table(["Measure", *means], pd.DataFrame(means).itertuples())


if __name__ == "__main__":
    main()
