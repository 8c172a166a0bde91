"""What `explain` and the page show of probes and of the future task."""

import pandas as pd
import pytest

import gist_data
from gist_data import Interest
from tests.support.commands import gist
from tests.support.pages import faults_of
from tests.support.readers import knowing_judge

LONG_NAME = "通义千问<b>模型</b> " + "a_name_with_no_place_to_break_" * 4


def explained(results, model):
    [history] = pd.read_parquet(results / "scores.parquet")["user_id"]
    command = ("explain", results, "--model", model, "--history", history)
    return gist(*command, "--json").json, gist(*command).out


def test_a_probe_is_shown_as_the_model_saw_it(release, readers, tmp_path):
    seen = []

    def careless(events):
        seen.append([(event.item_id, event.signal) for event in events])
        return readers.ignores_negatives(events)

    gist_data.evaluate(release, careless, task="probes", n=1, results=tmp_path)
    found, shown = explained(tmp_path, "careless")
    assert [[(event["item_id"], event["signal"]) for event in probe["events"]] for probe in found["probes"]] == seen
    assert sum(event["is_planted"] for event in found["probes"][0]["events"]) == 3
    assert "drowned: failed. The topic is no interest, and was claimed as" in shown


def test_what_was_retrieved_stands_beside_what_was_liked_next(release, tmp_path):
    row = gist_data.evaluate(release, "baseline/repeat", task="future", n=1, k=100, results=tmp_path)
    found, shown = explained(tmp_path, "baseline/repeat")
    hits = [{item for item, _, is_match in found[name] if is_match} for name in ("retrieved", "liked_next")]
    assert (len(found["retrieved"]), hits[0]) == (100, hits[1])
    assert len(hits[0]) / len(found["liked_next"]) == pytest.approx(row["recall"]) != 0
    assert "Liked next" in shown


@pytest.mark.slow
def test_the_page_explains_every_task_and_keeps_a_name_as_text(page, release, readers, tmp_path):
    name = "<img src=x onerror=alert(1)> and politics too"

    def careless(events):
        return [Interest(one.name, one.item_ids[1:]) for one in readers.right(events)] + [Interest(name)]

    judged = {"protocol": "judged", "judge": knowing_judge(readers.topic_of, readers.area_of)}
    for settings in ({}, judged, {"task": "probes"}):
        gist_data.evaluate(release, careless, name=LONG_NAME, n=3, results=tmp_path, **settings)
    gist_data.evaluate(release, "baseline/repeat", task="future", n=3, results=tmp_path)
    page.goto((tmp_path / "leaderboard.html").as_uri())
    for order in page.locator("select.order").all():
        order.select_option("best")
    page.wait_for_timeout(200)
    text = "".join(page.locator(".detail").all_text_contents())
    for words in (f"Cut from “{name}”", "Uncited positives of", "60 decoys", "that the model saw", "Liked next: "):
        assert words in text
    assert faults_of(page) == []
