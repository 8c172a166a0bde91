"""Attacks on real releases with the control as outsiders, the audit on an exact floor, and unwatched items."""

import argparse
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from benchmarks.builds import builds_of, parse_options
from benchmarks.common import print_table
from gist_data.audit.findings import worst_of
from gist_data.audit.measure import measure
from gist_data.audit.refits import MoreNoise, Refitter
from gist_data.pipeline.build import Build
from gist_data.pipeline.stages.refitting import refitter_of
from gist_data.synthesis.viewers import UNIT, item_totals
from gist_data.synthesis.weights import item_weights
from gist_data.synthesis.windows import periods

UNWATCHED_ITEMS = 2_040
DRAWS_PER_KEY = 400
FLOOR = 5


@dataclass(frozen=True)
class ExactFloor(Refitter):
    """Releases every item with five viewers. Its weights are very noisy, so only the floor can give users away."""

    viewers: NDArray  # by period and item

    def _item_weights(self, was_used: NDArray, more: MoreNoise, rng: np.random.Generator) -> NDArray:
        viewers = self.viewers - (~was_used @ (self.targets.clipped_views > 0).astype(int)).reshape(self.viewers.shape)
        weights = np.maximum(viewers + rng.normal(0, 10, viewers.shape), 1)
        return np.where((viewers.sum(axis=0) >= FLOOR) & (viewers > 0), weights, 0)

    @classmethod
    def of(cls, build: Build) -> "ExactFloor":
        return cls(
            **vars(refitter_of(build.inputs_of("noise"))),
            viewers=item_totals(build.warehouse, "viewers", periods(build.config)),
        )


def add_scores(build: Build, pooled: dict) -> None:
    """Adds the attacks' scores on the release itself to `pooled`, by group and attack, for users and the control."""
    build.ensure("privacy")
    scores = build.warehouse.frame("from privacy").set_index("user_key").drop(columns="canary")
    sample = build.real_data.sample
    scores = scores.loc[sample.users["user_key"]]
    for group, rows in (("members", ~sample.is_light), ("light users", sample.is_light)):
        for attack in scores:
            used, control = pooled[group, attack]
            used.extend(scores[attack][rows & sample.is_member])
            control.extend(scores[attack][rows & ~sample.is_member])


def strongest(pooled: dict, group: str, *, presence: bool) -> str:
    results = [
        measure(np.array(used), np.array(control), 1)
        for (of_group, attack), (used, control) in pooled.items()
        if of_group == group and attack.startswith("rare_item_presence") == presence
    ]
    if results[0].auc is None:
        return "–"
    return f"{max(result.auc for result in results):.3f}, {max(result.catch_rate for result in results):.1%}"


def builds_with_unwatched_items(build: Build, rng: np.random.Generator) -> int:
    """Counts the fresh draws of noise that release an unwatched item, once such items are added to the catalogue."""
    counts = item_totals(build.warehouse, "clipped_views", periods(build.config)) / UNIT
    counts = np.hstack([counts, np.zeros((len(counts), UNWATCHED_ITEMS))])
    sigma, min_viewers = build.summary("noisy_items")["sigma"], build.config.items.min_viewers
    draws = (counts + rng.normal(0, sigma, counts.shape) for _ in range(DRAWS_PER_KEY))
    weights = (item_weights(noisy, sigma, min_viewers=min_viewers, rng=rng) for noisy in draws)
    return sum(drawn[:, ~counts.any(axis=0)].any() for drawn in weights)


def column_of(name: str, options: argparse.Namespace, rng: np.random.Generator) -> dict[str, str]:
    """Measures one data set under every key."""
    pooled = defaultdict(lambda: ([], []))
    verdicts = Counter()
    caught = []
    unwatched = 0
    for build in builds_of(name, options):
        add_scores(build, pooled)
        unwatched += builds_with_unwatched_items(build, rng)
        findings, _ = ExactFloor.of(build).decide(MoreNoise(), rng, most_refits=60)
        verdicts[worst_of(findings).result.verdict] += 1
        caught.append(max(finding.result.catch_rate or 0 for finding in findings if finding.group == "members"))

    column = {}
    for attacks, presence in (("Rare item presence", True), ("Other attacks", False)):
        for group in ("members", "light users"):
            column[f"{attacks}, on {group}: AUC, caught"] = strongest(pooled, group, presence=presence)
    column["Draws that release an unwatched item"] = f"{unwatched} of {DRAWS_PER_KEY * options.keys}"
    column["Verdicts on an exact floor"] = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items())
    column["Members caught behind that floor"] = f"{np.mean(caught):.1%}"
    return column


def main() -> None:
    options = parse_options(__doc__)
    rng = np.random.default_rng(0)
    columns = {name: column_of(name, options, rng) for name in options.data_sets}
    measures = next(iter(columns.values()))
    print_table(["Measure", *columns], ([row, *(column[row] for column in columns.values())] for row in measures))


if __name__ == "__main__":
    main()
