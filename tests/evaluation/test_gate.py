"""`compare` and `explain`."""

import itertools
import json

import pandas as pd
import pytest

import gist_data
from tests.support.chat_server import ChatServer, topic_profiler
from tests.support.commands import gist, refusal
from tests.support.pages import faults_of

MARKUP = "<img src=x onerror=alert(1)> | @all"


@pytest.fixture(scope="module")
def results(release, topic_of_text, tmp_path_factory):
    """`good` and `same` are right, MARKUP gives only its first interest with a false citation, and `mute` nothing."""
    folder, good = tmp_path_factory.mktemp("gate"), topic_profiler(topic_of_text)

    def script(request):
        if request.body["model"] == "mute":
            return "No idea. </script><script>alert(1)</script>"
        interests = good(request)["interests"]
        if request.body["model"] == "sloppy":
            interests = [interest | {"item_ids": [*interest["item_ids"], "404"]} for interest in interests[:1]]
        return {"interests": interests}

    with ChatServer(script) as server:
        for model, name in (("good", None), ("good", "same"), ("sloppy", MARKUP), ("mute", None)):
            gist_data.evaluate(
                release, model, name=name or model, base_url=server.url, chunk_size=5_000, results=folder
            )
    return folder


def compare(results, base, new, *options, status):
    return gist("compare", results, base, new, "--json", *options, status=status).json


def test_only_a_worse_run_fails_the_gate(results):
    worse = compare(results, "good", MARKUP, status=1)
    assert (worse["verdict"], worse["interval"][0] < worse["difference"] < worse["interval"][1] < 0) == ("worse", True)
    assert worse == gist_data.compare(results, "good", MARKUP)
    assert compare(results, MARKUP, "good", status=0)["verdict"] == "better"
    assert compare(results, "good", "same", "--margin", 0.2, status=0)["verdict"] == "no_difference"
    assert compare(results, "good", MARKUP, "--margin", 0.99, status=0)["verdict"] == "no_difference"
    assert compare(results, "good", "mute", status=1)["verdict"] == "worse"
    assert compare(results, "mute", "mute", status=1)["verdict"] == "incomplete"
    assert compare(results, "mute", "good", status=1)["verdict"] == "incomplete"
    assert "Did you mean 'same'" in refusal("compare", results, "good", "sam")


def test_the_markdown_and_the_table_agree_on_what_moved_most(results):
    scores = pd.read_parquet(results / "scores.parquet").pivot(index="user_id", columns="label", values="score")
    moved, comparison = scores[MARKUP] - scores["good"], gist_data.compare(results, "good", MARKUP)
    assert comparison["difference"] == pytest.approx(moved.mean())
    assert comparison["moved"][0]["difference"] == pytest.approx(moved.min())
    markdown = gist("compare", results, "good", MARKUP, status=1).out
    assert f"| `{comparison['moved'][0]['history']}` |" in markdown
    assert "<img" not in markdown


def test_a_sample_too_small_for_the_margin_is_inconclusive(results):
    small = compare(results, "good", "same", "--margin", 0.01, status=1)
    assert (small["verdict"], small["interval"][0] < -0.01, small["histories_needed"]) == ("inconclusive", True, 400)
    assert "About 400 histories would do" in small["markdown"]


@pytest.mark.slow
def test_one_file_is_a_baseline_and_only_for_the_same_histories(release, tmp_path):
    baseline, fresh = tmp_path / "baseline.json", tmp_path / "fresh"
    gist("evaluate", release, "--model", "baseline/keywords", "--results", tmp_path / "gone", "--out", baseline)
    gist("evaluate", release, "--model", "baseline/random", "--name", "new", "--results", fresh)
    assert compare(fresh, baseline, "new", status=1)["verdict"] == "worse"
    gist("evaluate", release, "--model", "baseline/random", "--name", "few", "--results", fresh, "-n", 3)
    assert "histories (" in refusal("compare", fresh, baseline, "few")


@pytest.mark.parametrize("name", ["new", None])
def test_the_latest_attempt_under_a_name_counts(release, serve, tmp_path, name):
    server, baseline, label = serve(lambda request: "[]"), tmp_path / "baseline.json", name or "m"

    def evaluate(*options, url=server.url, status=0):
        options += ("--name", name) if name else ()
        gist("evaluate", release, "--model", "m", "--base-url", url, "--results", tmp_path, *options, status=status)

    def verdict(new=label):
        return compare(tmp_path, baseline, new, "--margin", 0.5, status=None)["verdict"]

    evaluate("-n", 8, "--out", baseline)
    assert verdict() == "no_difference"
    evaluate("-n", 8, url="nowhere", status=2)
    assert (verdict(), verdict(baseline)) == ("incomplete", "incomplete")
    evaluate("-n", 9)
    assert "measured differently" in refusal("compare", tmp_path, baseline, label)
    evaluate("-n", 8)
    assert verdict() == "no_difference"
    evaluate("-n", 8, "--prompt", tmp_path / "missing.txt", status=2)
    assert verdict() == ("incomplete" if name else "no_difference")  # with no name, that would be another row


def test_a_name_whose_only_run_stopped_is_not_taken_for_a_typo(release, tmp_path):
    gist("evaluate", release, "--model", "baseline/random", "-n", 1, "--results", tmp_path)
    refusal("evaluate", release, "--model", "m", "--name", "new", "--results", tmp_path)
    assert "stopped before it was stored" in refusal("compare", tmp_path, "baseline/random", "new")


def test_mostly_unreadable_replies_fail_and_write_no_baseline(release, serve, tmp_path):
    server = serve(lambda request: "[]" if len(server.requests) <= 2 else "I would rather <b>chat</b>.")
    options = ("--base-url", server.url, "--chunk-size", 5_000, "--concurrency", 1, "--results", tmp_path, "-n", 5)
    result = gist("evaluate", release, "--model", "m", *options, "--out", tmp_path / "baseline.json", status=1)
    assert 'One of them: "I would rather <b>chat</b>."' in result.err
    assert not (tmp_path / "baseline.json").exists()


@pytest.mark.parametrize(("task", "field"), [("interests", "interests"), ("future", "queries")])
def test_a_history_that_the_predictions_lack_stays_unscored(release, tmp_path, task, field):
    settings = {"task": task, "results": tmp_path, "n": 12}
    gist_data.evaluate(release, lambda events: [], **settings)
    _, null, *answered = pd.read_parquet(tmp_path / "scores.parquet")["user_id"]
    lines = [{"user_id": null, field: None}, *({"user_id": user, field: []} for user in answered)]
    (predictions := tmp_path / "answers.jsonl").write_text("\n".join(map(json.dumps, lines)))
    row = gist_data.evaluate(release, predictions=predictions, **settings)
    assert (row["errors"], row["histories"]) == (2, len(answered))


def test_an_exception_costs_its_history_and_neither_replaces_a_complete_run_nor_passes(release, tmp_path, capsys):
    calls = itertools.count()

    def flaky(events):
        yield gist_data.Interest("cats", [str(1 // next(calls))])

    def evaluate(function):
        return gist_data.evaluate(release, function, name="mine", n=8, results=tmp_path)

    evaluate(lambda events: [])
    assert evaluate(flaky)["errors"] == 1
    assert "ZeroDivisionError" in capsys.readouterr().err
    [[row]] = [board["models"] for board in gist("leaderboard", tmp_path, "--json").json["boards"]]
    assert (row["errors"], row["histories"]) == (0, 8)
    assert compare(tmp_path, "mine", "mine", status=1)["verdict"] == "incomplete"
    evaluate(flaky)
    assert compare(tmp_path, "mine", "mine", "--margin", 0.5, status=0)["verdict"] == "no_difference"
    assert len(list((tmp_path / "details").iterdir())) == 2  # the events, and the one run


def test_explain_opens_any_history(results):
    scores = pd.read_parquet(results / "scores.parquet").query("label == @MARKUP and score > 0").iloc[:5:-1]
    worst = scores.loc[scores["score"].idxmin()]
    command = ("explain", results, "--model", MARKUP, "--history", worst["user_id"])
    found = gist(*command, "--json").json
    [claim], [reply] = found["claims"], found["replies"]
    assert (found["score"], len(found["events"])) == (pytest.approx(worst["score"]), worst["events"])
    assert {citation["item_id"]: citation["verdict"] for citation in claim["citations"]}["404"] == "invented_id"
    assert claim["interest"] in reply
    assert found["missed"] == [name for name in found["oracle"] if name != claim["category"] or not claim["verified"]]
    assert f"Missed: {found['missed'][0]}" in gist(*command).out
    assert "was not asked about" in refusal("explain", results, "--model", "good", "--history", "nobody")


def test_ranks_tie_where_models_cannot_be_told_apart(results):
    [board] = gist("leaderboard", results, "--json").json["boards"]
    assert [row["rank"] for row in board["models"]] == [1, 1, 3, 4]


@pytest.mark.parametrize("largest_embedded", [0, 10**9])
@pytest.mark.slow
def test_the_page_opens_the_worst_history_on_a_phone(page, results, monkeypatch, largest_embedded):
    monkeypatch.setattr("gist_data.evaluation.boards.page._LARGEST_EMBEDDED", largest_embedded)
    gist("leaderboard", results)
    scores = pd.read_parquet(results / "scores.parquet").query("label == @MARKUP")
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((results / "leaderboard.html").as_uri())
    page.select_option("select.model", label=MARKUP)
    page.click(".browser td button")
    page.wait_for_selector(f".detail h3:has-text('@all: {scores['score'].min():.3f}')")
    for words in ("The history has no such id", "Missed: ", "Raw replies"):
        assert words in page.text_content(".detail")
    page.select_option("select.model", index=3)
    page.wait_for_selector("pre:has-text('alert(1)')")
    assert (page.evaluate("document.documentElement.scrollWidth"), faults_of(page)) == (390, [])


@pytest.mark.slow
def test_a_keyboard_alone_works_the_list_of_histories(page, release, tmp_path):
    def focus_after(*keys):
        for key in keys:
            page.keyboard.press(key)
        assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
        return page.locator(":focus").text_content().strip()

    gist_data.evaluate(release, "baseline/keywords", split="all", n=52, results=tmp_path)
    page.goto((tmp_path / "leaderboard.html").as_uri())
    listed = page.locator(".browser td button")
    first, second, third, *_ = listed.all_text_contents()
    assert focus_after("Tab").startswith("RankModel")
    page.focus("input.search")
    assert focus_after("Tab") == first
    for key, history in (("Enter", second), ("Space", third)):
        assert focus_after("ArrowDown", key) == history
        page.wait_for_selector(f".detail h3:has-text('{history}, by')")
    assert focus_after("Tab") == "Show 2 more"
    assert focus_after("Enter") == listed.nth(50).text_content()
    page.locator(".detail summary").last.press("Enter")
    assert focus_after("Tab").startswith("ItemSignal")
    assert focus_after("Escape") == third

    page.locator("input.search").press_sequentially("zz")
    assert (page.inner_text("[role=status]").startswith("No history"), page.inner_text(".detail")) == (True, "")
    page.keyboard.press("Escape")
    page.wait_for_selector(f".detail h3:has-text('{first}, by')")
    assert page.problems == []
