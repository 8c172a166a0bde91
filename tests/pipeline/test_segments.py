import numpy as np
import pandas as pd
import pytest

import gist_data
from gist_data.demo.videos import TOPICS
from gist_data.pipeline.build import open_build
from gist_data.project.folders import Project
from gist_data.project.request import Request
from gist_data.release.read import Release
from tests.support.commands import refusal
from tests.support.projects import build

USERS = {"path": "users.csv", "segment": "Land"}


@pytest.mark.slow
def test_histories_keep_their_segments_tastes_and_scores_are_sliced(configure, platform, tmp_path):
    interests = platform.tastes.interests[-1]
    favourite = interests.sum(axis=0).argmax()
    lands = np.where(interests[:, favourite], "NA", "Chile").astype(object)
    lands[:30], lands[30:35] = "Tuvalu", "chile"
    users = pd.DataFrame({"UID": platform.tastes.user_ids, "land": lands})[:-30]
    users.to_csv(tmp_path / "users.csv", sep=";", index=False)
    release = Release.open(folder := build(configure(users=USERS, cohorts={"total_histories": 200})))

    histories = release.labels("histories")
    assert set(histories.query("split == 'test'")["segment"]) == {"NA", "Chile", "other"}
    assert not any(b"Tuvalu" in path.read_bytes() for path in folder.rglob("*.*"))
    fans = (
        release.labels("oracle")
        .merge(release.taxonomy())
        .query("category_name == @TOPIC", local_dict={"TOPIC": list(TOPICS)[favourite]})
    )
    has_it = histories["user_id"].isin(fans["user_id"]).groupby(histories["segment"]).mean()
    assert has_it["NA"] > 0.6 > 0.2 > has_it["Chile"]
    assert '<td class="text">Chile</td>' in (folder / "report.html").read_text()

    results = tmp_path / "results"
    rows = [gist_data.evaluate(folder, f"baseline/{name}", results=results) for name in ("keywords", "random")]
    segments = rows[0]["segments"]
    assert sum(segment["histories"] * segment["score"] for segment in segments.values()) == pytest.approx(
        rows[0]["histories"] * rows[0]["score"]
    )
    assert segments["Chile"]["score_interval"][0] < segments["Chile"]["score"] < segments["Chile"]["score_interval"][1]
    sliced = gist_data.compare(results, "baseline/keywords", "baseline/random")["segments"]["Chile"]
    assert sliced["difference"] == pytest.approx(rows[1]["segments"]["Chile"]["score"] - segments["Chile"]["score"])


@pytest.mark.slow
def test_too_few_others_are_left_out_and_every_cohort_has_enough_members(configure, platform, tmp_path):
    lands = ["Tuvalu"] * 8 + ["Peru"] * 100 + ["Chile"] * 392
    pd.DataFrame({"uid": platform.tastes.user_ids, "land": lands}).to_csv(tmp_path / "users.csv", index=False)
    with open_build(Project.open(configure(users=USERS)), Request()) as opened:
        opened.ensure("cohorts")
        cohorts = opened.warehouse.frame("from cohorts")
    assert (set(cohorts["segment"]), cohorts["members"].min() >= 10) == ({"Chile", "Peru"}, True)


def test_a_user_in_two_segments_is_refused(configure, tmp_path):
    (tmp_path / "users.csv").write_text("uid,land\nann,Peru\nann,peru\nbob,Peru\nbob,Chile\n")
    assert "1 users have several segments" in refusal("preview", "-c", configure(users=USERS))
