"""`[[models]]`, `rescore` and `trend`, on copies of the shared release under further versions."""

import json
import shutil
from pathlib import Path

import pytest

from gist_data.config import load_config
from gist_data.errors import GistError
from gist_data.release.verify import write_checksums
from tests.support.chat_server import ChatServer, Refusal, topic_profiler
from tests.support.commands import gist, refusal
from tests.support.pages import faults_of

LOOPBACK = "http://127.0.0.1:9/v1"  # never reached: these configs are refused first


def with_models(config, *models):
    settings = config.read_text().partition("[[models]]")[0]
    tables = (
        "[[models]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in one.items()) for one in models
    )
    config.write_text(settings + "".join(tables))
    return config


def copied(config, version, **window):
    """The same histories under another version. With another window's length, `diff` calls them not comparable."""
    releases = config.parent / "releases/clips"
    folder = shutil.copytree(releases / "1.0.0", releases / version)
    manifest = json.loads((folder / "manifest.json").read_text()) | {"version": version}
    manifest["settings"]["window"] |= window
    (folder / "manifest.json").write_text(json.dumps(manifest))
    if window:
        shutil.copy(folder / "labels/items.parquet", folder / "labels/copy.parquet")  # so that it is not identical
    write_checksums(folder)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ({"model": "m", "base_url": LOOPBACK, "real": True}, "never sees real histories"),
        ({"function": "a:b", "send-real-histories": True}, "never sees real histories"),
        ({"model": "m", "api_key_env": "KEY"}, "say where 'one' is served"),
        ({"function": "a:b", "judge": "j", "judge_api_key_env": "KEY"}, "say where the judge"),
        ({"model": "m", "function": "a:b"}, "either a model or a function"),
        ({"model": "baseline/all"}, "always scored"),
        ({"function": "a:b", "results": "elsewhere"}, "belongs to one run"),
    ],
)
def test_a_model_that_could_send_something_astray_is_refused_with_the_config(configure, model, words):
    with pytest.raises(GistError, match=words):
        load_config(with_models(configure(), {"name": "one", **model}))


def test_a_mistake_in_any_model_is_found_before_anything_is_sent(built_config, serve, monkeypatch):
    server = serve(lambda request: "{}")
    first = {"name": "a b", "model": "m", "base_url": server.url}
    with_models(built_config, first, first | {"name": "other", "temprature": 1})
    assert "Did you mean 'temperature'" in refusal("rescore", "-c", built_config)
    assert "Rename one" in refusal("rescore", "-c", with_models(built_config, first, first | {"name": "a-b"}))
    monkeypatch.setenv("GIST_DATA_JUDGE_API_KEY", "a key for some judge")
    with_models(built_config, first | {"judge": "j", "judge_base_url": server.url})
    assert "judge_api_key_env" in refusal("rescore", "-c", built_config)
    assert "no version 1.0.1" in refusal("rescore", "-c", with_models(built_config), "--version", "1.0.1")
    assert "Run `gist-data rescore` first" in refusal("trend", "-c", built_config)
    assert server.requests == []


def test_each_key_goes_to_its_own_server_and_one_failure_stops_no_other(
    built_config, serve, topic_of_text, monkeypatch
):
    refusing, own, bare = serve(lambda request: Refusal(401)), *(serve(topic_profiler(topic_of_text)) for _ in "ab")
    for name, value in {"FIRST": "first key", "SECOND": "second key", "OPENAI_API_KEY": "openai key"}.items():
        monkeypatch.setenv(name, value)
    built_config.with_name("prompt.txt").write_text("Beside the config. {rule}\n{history}")
    with_models(
        built_config,
        {"name": "down", "model": "m", "base_url": refusing.url, "api_key_env": "FIRST", "headers": ["x-secret=hush"]},
        {"name": "keyed", "model": "m", "base_url": own.url, "api_key_env": "SECOND", "n": 3, "prompt": "prompt.txt"},
        {"name": "bare", "model": "m", "base_url": bare.url, "n": 3, "protocol": "tags", "price": "1,2"},
    )
    scored = gist("rescore", "-c", built_config, "--json", status=1).json
    assert list(scored["failures"]) == ["down"]
    rows = {row["label"]: row for row in scored["models"]}
    assert (rows["keyed"]["histories"], rows["bare"]["usage"]["cost"] > 0) == (3, True)
    assert {request.headers["authorization"] for request in own.requests} == {"Bearer second key"}
    assert all(request.prompt.startswith("Beside the config.") for request in own.requests)
    assert not any(word in str(request.headers) for request in bare.requests for word in (" key", "hush"))
    assert "hush" not in load_config(built_config).model_dump_json()  # as a version's record has it

    lines = gist("trend", "-c", built_config, "--json").json["models"]
    assert (lines["down"], lines["baseline/clusters (tags)"][0]["histories"]) == ([], 3)
    assert lines["baseline/clusters"][0]["score"] == rows["baseline/clusters"]["score"]


@pytest.fixture(scope="module")
def series(once, release, topic_of_text):
    """A project with three scored versions. Its model goes silent on the second, and the third has another window."""

    def make(folder):
        config = shutil.copytree(release.parents[2], folder) / "gist.toml"
        scripts = [topic_profiler(topic_of_text)]
        with ChatServer(lambda request: scripts[-1](request)) as server:
            with_models(config, {"name": "<b>ours</b>", "model": "m", "base_url": server.url})
            gist("rescore", "-c", config)
            scripts.append(lambda request: {"interests": []})
            copied(config, "1.2.0")
            printed = gist("rescore", "-c", config).out
            copied(config, "1.10.0", days=7)
            gist("rescore", "-c", config)
        return config, printed

    return once("series", make)


def test_the_trend_shows_the_drop_and_breaks_where_diff_says_so(series):
    config, printed = series
    assert "<b>ours</b>: worse. It fell by" in printed
    trend = gist("trend", "-c", config, "--json").json
    line = trend["models"]["<b>ours</b>"]
    assert [entry["version"] for entry in line] == ["1.0.0", "1.2.0", "1.10.0"]
    assert all(entry["score_interval"][0] <= entry["score"] <= entry["score_interval"][1] for entry in line)
    assert [entry["change"]["verdict"] for entry in line[1:]] == ["worse", "not_comparable"]
    releases = config.parent / "releases/clips"
    reason = gist("diff", releases / "1.2.0", releases / "1.10.0", "--json").json["reason"]
    assert line[2]["change"]["reason"] == trend["models"]["baseline/random"][2]["change"]["reason"] == reason
    assert (reason in gist("trend", "-c", config).out, trend["budget"]) == (True, None)


@pytest.mark.slow
def test_the_page_draws_the_line_its_alarm_and_its_break(page, series):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(Path(gist("trend", "-c", series[0], "--json").json["page"]).as_uri())
    line = page.locator('[data-line="<b>ours</b>"]')
    assert [line.locator(part).count() for part in ("circle[r='3']", ".join", ".alarm")] == [3, 1, 1]
    assert "<b>ours</b>: worse" in page.inner_text("body")
    assert faults_of(page) == []
