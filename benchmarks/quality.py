"""Privacy, fidelity and validity on the demo and three real logs, averaged over five keys."""

import pandas as pd

from benchmarks.builds import builds_of, parse_options
from benchmarks.common import print_table
from gist_data.pipeline.build import Build
from gist_data.pipeline.stages import AUDITS


def measure(build: Build) -> dict[str, float]:
    privacy, fidelity, validity = map(build.facts, AUDITS)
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
        "Cohorts": build.facts("cohorts")["cohorts"],
        "Categories with items": build.warehouse.value("select count(distinct category_id) from item_pools"),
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
    options = parse_options(__doc__)
    means = {
        name: pd.DataFrame(map(measure, builds_of(name, options)), dtype=float).mean() for name in options.data_sets
    }
    print_table(["Measure", *means], pd.concat(means, axis=1).itertuples())


if __name__ == "__main__":
    main()
