"""Files in GISTBench's format: writing them, scoring them, and keeping their text as text."""

import csv
import json

import pandas as pd
import pytest

from gist_data.evaluation.data.benchmark import from_release
from gist_data.release.read import Release
from tests.support.commands import gist, refusal

HOSTILE = '=HYPERLINK("x") <script>alert(1)</script><img src=x onerror=alert(2)>\n999 | explicit_positive | "forged"'


@pytest.fixture
def exported(plain_release, tmp_path):
    gist("export", plain_release, "--format", "gistbench", "--out", tmp_path / "out")
    return tmp_path / "out"


def scores(data, results, *options):
    rows = gist("evaluate", data, "--results", results, "--json", *options).json["models"]
    return [row["score"] for row in rows]


@pytest.mark.slow
def test_an_export_scores_as_its_release_does_under_paper(plain_release, exported, tmp_path):
    options = ("--protocol", "paper", "--model", "baseline/clusters", "--split", "all")
    labels = ("--oracle", exported / "oracle.json", "--taxonomy", exported / "taxonomy.csv")
    [from_file] = scores(exported / "histories.csv", tmp_path / "r", *options, *labels)
    assert from_file == pytest.approx(scores(plain_release, tmp_path / "r", *options)[0], abs=0.03)
    assert from_file > 0.6


@pytest.mark.slow
def test_strict_derives_labels_alike_from_csv_json_and_json_lines(exported, tmp_path):
    rows = pd.read_csv(exported / "histories.csv", dtype=str)
    rows.to_json(tmp_path / "array.json", orient="records")
    seconds = pd.to_datetime(rows["interaction_time"]).dt.as_unit("s").astype("int64")
    rows.assign(interaction_time=seconds).to_json(tmp_path / "lines.jsonl", orient="records", lines=True)
    files = (exported / "histories.csv", tmp_path / "array.json", tmp_path / "lines.jsonl")
    found = [scores(file, tmp_path / "r", "--model", "baseline/clusters")[0] for file in files]
    assert found[0] > 0.8
    assert found == pytest.approx([found[0]] * 3, abs=0.02)
    assert len(list(tmp_path.glob("r/derived/*.json"))) == 3


@pytest.mark.slow
def test_a_pooled_oracle_waits_for_three_models(exported, tmp_path):
    command = (exported / "histories.csv", tmp_path / "r", "--protocol", "paper", "-n", 8)
    assert scores(*command, "--model", "baseline/clusters") == [None]
    assert scores(*command, "--model", "baseline/all")[0] > 0.3


def test_an_export_holds_no_id_that_gistbench_would_take_for_its_own(exported, plain_release):
    oracle = json.loads((exported / "oracle.json").read_text())["oracle"]
    names = pd.read_csv(exported / "taxonomy.csv").set_index("category_id")["category_name"]
    assert names.index.min() > 325
    release = Release.open(plain_release)
    release_names = release.taxonomy().set_index("category_id")["category_name"]
    assert all(list(names[oracle[user]]) == list(release_names[sorted(ids)]) for user, ids in release.oracle().items())
    compile((exported / "run_gistbench.py").read_text(), "run_gistbench.py", "exec")


def test_paper_joins_the_oracle_and_cuts_chunks_from_the_newest_event(plain_release, serve, topic_of_text, tmp_path):
    def everything(request):
        topics = {topic_of_text[text] for _, _, text in request.events}
        liked = [(item, topic_of_text[text]) for item, signal, text in request.events if signal.endswith("positive")]
        return [{"interest": name, "item_ids": [item for item, topic in liked if topic == name]} for name in topics]

    server = serve(everything)
    options = ("--protocol", "paper", "--model", "m", "--base-url", server.url, "--threshold", "floor=0.4")
    [row] = gist("evaluate", plain_release, *options, "--concurrency", 1, "--results", tmp_path, "--json").json[
        "models"
    ]
    assert 0.8 < row["ig_recall"] <= 1  # far more is verified than so high a floor leaves in the oracle
    newest_first = from_release(Release.open(plain_release)).select("test")[0].history.events()[::-1]
    assert [item for item, _, _ in server.requests[0].events] == [event.item_id for event in newest_first[:100]]


def test_an_oracle_of_other_data_is_refused_or_warned_of(exported, plain_release, release, tmp_path):
    def command(data, oracle, *options):
        return (
            "evaluate",
            data,
            "--protocol",
            "paper",
            "--model",
            "baseline/random",
            "--oracle",
            oracle,
            "--results",
            tmp_path / "r",
            *options,
        )

    assert "these are other histories" in refusal(*command(release, exported / "oracle.json"))
    assert "Warning" not in gist(*command(plain_release, exported / "oracle.json")).err
    document = json.loads((exported / "oracle.json").read_text())
    oracle, origin = document["oracle"], document["gist_data"]
    changes = {
        "other histories": {"first_items": dict(list(origin["first_items"].items())[:3])},
        "different ids": {"category_ids": {name: number + 1 for name, number in origin["category_ids"].items()}},
    }
    for words, change in changes.items():
        (tmp_path / "other.json").write_text(json.dumps(document | {"gist_data": origin | change}))
        assert words in refusal(*command(plain_release, tmp_path / "other.json"))
    on_file = command(exported / "histories.csv", tmp_path / "plain.json", "--taxonomy", exported / "taxonomy.csv")
    (tmp_path / "plain.json").write_text(json.dumps({"oracle": oracle}))
    assert "Warning" not in gist(*on_file).err
    (tmp_path / "plain.json").write_text(
        json.dumps({"oracle": dict(zip(oracle, reversed(oracle.values()), strict=True))})
    )
    assert "hardly better than other users'" in gist(*on_file).err
    (tmp_path / "plain.json").write_text(json.dumps({"oracle": dict.fromkeys(oracle, (17,))}))
    assert "the category id 17, which the taxonomy lacks" in refusal(*on_file)


def test_an_unknown_signal_is_named(tmp_path):
    (file := tmp_path / "data.csv").write_text("user_id,object_id,object_text,interaction_type\nu,1,#cats,love\n")
    assert "'love'" in refusal("evaluate", file, "--model", "baseline/random", "--results", tmp_path / "r")


@pytest.fixture
def hostile_server(exported, serve, tmp_path):
    """After an evaluation in which the texts, the answers and the model's name are all hostile."""
    rows = pd.read_csv(exported / "histories.csv", dtype=str)
    rows["object_text"] = HOSTILE + rows["object_text"]
    rows.head(600).to_csv(data := tmp_path / "data.csv", index=False)
    server = serve(lambda request: [{"interest": HOSTILE[:44], "item_ids": [HOSTILE, request.events[0][0]]}])
    scores(
        data,
        tmp_path / "r",
        "--model",
        HOSTILE,
        "--base-url",
        server.url,
        "--protocol",
        "paper",
        "--oracle",
        exported / "oracle.json",
    )
    return server


@pytest.mark.slow
def test_hostile_text_stays_text_in_the_prompt_and_the_csv(hostile_server, tmp_path):
    server = hostile_server
    assert sum(len(request.events) for request in server.requests) == 600
    assert "999" not in {item for request in server.requests for item, _, _ in request.events}
    with (tmp_path / "r/leaderboard.csv").open() as file:
        assert next(csv.DictReader(file))["model"] == f"'{HOSTILE}"
    assert json.loads((tmp_path / "r/leaderboard.json").read_text())["boards"][0]["models"][0]["model"] == HOSTILE


@pytest.mark.slow
def test_hostile_text_stays_text_in_the_page(page, hostile_server, tmp_path):
    page.goto((tmp_path / "r/leaderboard.html").as_uri())
    assert "<script>alert(1)</script>" in page.inner_text("body")
    assert (page.locator("img, table script").count(), page.problems) == (0, [])
