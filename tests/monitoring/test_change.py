"""When a change of score between releases is taken for a change in the model."""

import json
import shutil

import numpy as np
import pytest

from gist_data.monitoring.change import change_of
from gist_data.monitoring.points import Point, ScoredRelease
from gist_data.project.folders import Project
from tests.support.commands import ROOT


def point(score, standard_error=0.004):
    return Point("1.0.0", score, [0, 1], standard_error, 1_000, {}, "m", "board", {}, "")


def verdict(shift, baseline_shift, standard_error=0.004):
    old_baselines = {"baseline/clusters": point(0.6), "baseline/random": point(0.01)}
    new_baselines = {"baseline/clusters": point(0.6 + baseline_shift), "baseline/random": point(0.01)}
    old, new = point(0.8, standard_error), point(0.8 + shift, standard_error)
    return change_of(old, new, old_baselines, new_baselines).verdict


@pytest.mark.parametrize(
    ("shift", "baseline_shift", "expected"),
    [
        (-0.05, 0, "worse"),
        (-0.05, 0.05, "worse"),
        (-0.05, -0.05, "harder_release"),
        (-0.15, -0.05, "worse"),
        (0, 0.05, "no_difference"),
        (-0.01, 0, "no_difference"),
        (-0.026, -0.018, "harder_release"),
        (-0.05, -0.018, "worse"),
        (-0.03, -0.009, "harder_release"),
        (0.05, 0, "better"),
        (0.05, 0.06, "easier_release"),
    ],
)
def test_a_harder_release_is_not_taken_for_a_worse_model(shift, baseline_shift, expected):
    assert verdict(shift, baseline_shift) == expected


@pytest.mark.parametrize("standard_error", [0.002, 0.01, 0.05])
def test_the_luck_of_the_histories_raises_an_alarm_less_than_once_in_a_hundred_releases(standard_error):
    shifts = np.random.default_rng(0).normal(0, standard_error * np.sqrt(2), 2_000)
    assert np.mean([verdict(shift, 0, standard_error) == "worse" for shift in shifts]) < 0.01


@pytest.mark.parametrize(("source", "is_a_control"), [("column", True), ("embedding", False)])
def test_the_baseline_that_groups_items_as_the_labels_do_is_no_control(tmp_path, source, is_a_control):
    folder = shutil.copytree(ROOT / "tests/fixtures/v3/months", tmp_path / "project")
    for path in folder.glob("results/tiny/1.0.0/runs/*.json"):
        run = json.loads(path.read_text())
        run["labels"]["source"] = source
        path.write_text(json.dumps(run))
    release = ScoredRelease(Project.open(folder / "gist.toml"), "1.0.0")
    controls = release.baselines_beside(release.points["ours"])
    assert "baseline/keywords" in controls
    assert ("baseline/clusters" in controls) == is_a_control
