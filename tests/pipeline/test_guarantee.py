"""Builds under `privacy.epsilon`."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from gist_data.config import load_config
from gist_data.demo.videos import TOPICS
from gist_data.pipeline.build import open_build
from gist_data.project.folders import Project
from gist_data.project.ledger import Ledger
from gist_data.project.request import Request
from gist_data.release.read import Release
from gist_data.release.verify import checksums
from tests.support.commands import gist, refusal
from tests.support.labeller import topic_labeller
from tests.support.projects import NO_COLUMN, build, settings_of, write_config

GUARANTEE = {"privacy": {"epsilon": 8}, "window": {"start": "2026-03-01"}, "cohorts": {"total_histories": 60}}


@pytest.fixture(scope="module")
def guaranteed(platform, tmp_path_factory):
    return build(write_config(tmp_path_factory.mktemp("guarantee") / "gist.toml", settings_of(platform), **GUARANTEE))


@pytest.fixture
def project(guaranteed, tmp_path):
    return shutil.copytree(guaranteed.parents[2], tmp_path, dirs_exist_ok=True)


def charges(project):
    return json.loads((project / ".gist/ledger.json").read_text())["charges"]


def total(release):
    return Release.open(release).audit()["privacy"]["total_epsilon"]


def test_the_release_states_its_guarantee_and_the_audits_stay_private(project, guaranteed):
    release, record = Release.open(guaranteed), project / ".gist/records/clips/1.0.0"
    assert (release.manifest["privacy"], total(guaranteed)) == ({"epsilon": 8, "delta": 1e-6}, 8)
    assert release.labels("histories")["cohort_id"].nunique() == release.manifest["counts"]["histories"] == 60
    assert "ε = 8" in (guaranteed / "report.html").read_text()
    assert release.audit()["privacy"]["attacks"] == []
    private = json.loads((record / "private_audit.json").read_text())
    assert private["privacy"]["attacks"]
    assert "private_report.html" in gist("build", "-c", project / "gist.toml", "--version", "1.0.0").out


@pytest.mark.slow
def test_with_little_noise_histories_have_real_users_interests_though_a_segment_is_tiny(configure, log, tmp_path):
    """At the fixture's ε, 400 members leave too much to chance for a bound. `benchmarks.quality` measures ε = 4."""
    users = log["uid"].unique()
    lands = [f"{user},{'JP' if number < 5 else 'BR'}\n" for number, user in enumerate(users)]
    (tmp_path / "users.csv").write_text("uid,land\n" + "".join(lands))
    changes = {"privacy": {"epsilon": 100}, "cohorts": {"total_histories": 300}}
    build(configure(**GUARANTEE | changes, users={"path": "users.csv", "segment": "land", "segments": ["BR", "JP"]}))
    private = json.loads((tmp_path / ".gist/records/clips/1.0.0/private_audit.json").read_text())
    assert private["fidelity"]["measures"]["interests_per_history"]["synthetic"] < 0.2


@pytest.mark.slow
def test_two_logs_with_one_stored_fit_give_the_same_bytes(configure, log, serve, topic_of_text, tmp_path, monkeypatch):
    """With all that could carry something of the log: segments, both windows, an LLM's labels and warm caches."""
    server = serve(topic_labeller(topic_of_text, {name: topic["area"] for name, topic in TOPICS.items()}))
    config = configure(
        **GUARANTEE | {"window": {"start": "2026-03-01", "next": True}},
        events={"path": "log.parquet"},
        items=NO_COLUMN,
        taxonomy={"label_items": 300, "llm": {"model": "labeller", "base_url": server.url}},
        users={"path": "users.csv", "segment": "land", "segments": ["BR", "JP", "Atlantis"]},
    )

    def built(rows, lands):
        rows.to_parquet(tmp_path / "log.parquet")
        users = rows[["uid"]].drop_duplicates()
        users.assign(land=[lands[n % len(lands)] for n in range(len(users))]).to_csv(
            tmp_path / "users.csv", index=False
        )
        return build(config)

    first = checksums(release := built(log, ["BR", "JP"]))
    segments = set(Release.open(release).labels("histories")["segment"])
    assert {"BR", "JP"} <= segments <= {"BR", "JP", "other"}
    assert not any(b"Atlantis" in path.read_bytes() for path in release.rglob("*.*"))
    spent = charges(tmp_path)

    for folder in ("releases", ".gist/work", ".gist/fits"):
        shutil.rmtree(tmp_path / folder)
    for path in tmp_path.glob(".gist/replies.*"):
        path.unlink()
    monkeypatch.setenv("GIST_DATA_CACHE", str(tmp_path / "cache"))
    videos = log["video_id"].unique()
    other = log[log["ts"] < "2026-04-27"].sample(frac=0.5, random_state=0)
    other = other.assign(
        uid="x" + other["uid"], video_id=other["video_id"].map(dict(zip(videos, videos[::-1], strict=True)))
    )
    assert checksums(built(other, ["Atlantis", "JP", "elsewhere"])) == first
    assert charges(tmp_path) == spent


@pytest.mark.slow
def test_only_a_changed_log_is_charged_and_never_past_the_budget(project, configure, log, guaranteed):
    spent = charges(project)
    more = build(configure(**GUARANTEE | {"cohorts": {"total_histories": 70}}), "1.1.0")
    assert (charges(project), total(more)) == (spent, 8)

    (project / "left.txt").write_text(log["uid"][0])
    opted_out = GUARANTEE | {"events": {"exclude_users": "left.txt"}}
    config = configure(**opted_out | {"privacy": {"epsilon": 8, "budget": 10}})
    assert "past privacy.budget = 10" in refusal("taxonomy", "-c", config)
    assert charges(project) == spent

    (project / ".gist/ledger.json").unlink()
    assert "was lost" in gist("taxonomy", "-c", config, status=2).err
    assert charges(project) == spent
    assert 11 < total(build(configure(**opted_out), "1.2.0")) < 13  # ρ adds up, and ε grows more slowly


@pytest.mark.slow
def test_nothing_is_spent_on_a_version_that_is_taken(project, configure, log):
    spent = charges(project)
    shutil.rmtree(project / ".gist/records")
    (project / "left.txt").write_text(log["uid"][0])
    config = configure(**GUARANTEE, events={"exclude_users": "left.txt"})
    assert "already published, from another fit" in refusal("build", "-c", config, "--version", "1.0.0")
    assert charges(project) == spent


def test_a_build_that_dies_after_storing_its_noise_spends_nothing_twice(configure, tmp_path, monkeypatch):
    config = configure(**GUARANTEE)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Ledger, "_write", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        build(config)
    [stored] = (tmp_path / ".gist/fits").iterdir()
    gist("taxonomy", "-c", config)
    assert (list((tmp_path / ".gist/fits").iterdir()), len(charges(tmp_path))) == ([stored], 1)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"window": {}}, "needs the window's first day"),
        ({"items": {"path": None}}, "needs a catalogue"),
        ({"signals": {"implicit_positive": "watch_ms >= (select avg(watch_ms) from source)"}}, "has a subquery"),
        ({"events": {"query": "from source qualify watch_ms > avg(watch_ms) over ()"}}, "query_is_per_user"),
        ({"taxonomy": {"path": "releases/clips/1.0.0/taxonomy.csv"}, "items": NO_COLUMN}, "no guarantee"),
        ({"users": {"path": "users.csv", "segment": "land"}}, "needs users.segments"),
        ({"taxonomy": {"keep": "previous"}}, "with no guarantee"),
    ],
)
def test_whatever_else_would_tell_of_the_log_is_refused(built_config, configure, change, words):
    assert words in refusal("taxonomy", "-c", configure("project", **GUARANTEE | change))


@pytest.mark.parametrize("path", ["log.parquet", "./folder/../log.*", "link.parquet", "copy.parquet"])
def test_the_log_is_no_catalogue_under_any_name(configure, log, platform, tmp_path, path):
    log.merge(platform.videos[["video_id", "caption", "category", "area"]]).to_parquet(tmp_path / "log.parquet")
    (tmp_path / "folder").mkdir()
    (tmp_path / "link.parquet").symlink_to(tmp_path / "log.parquet")
    shutil.copy(tmp_path / "log.parquet", tmp_path / "copy.parquet")
    config = configure(**GUARANTEE, events={"path": "log.parquet"}, items={"path": path})
    assert "needs a catalogue" in refusal("taxonomy", "-c", config)
    assert not (tmp_path / ".gist/fits").exists()


def test_only_a_taxonomy_that_was_exported_under_the_guarantee_counts_as_public(project, configure, built_config):
    gist("taxonomy", "-c", built_config, "--out", project / "measured.csv")
    gist("taxonomy", "-c", project / "gist.toml", "--out", project / "guaranteed.csv")
    older = pd.read_csv(project / "measured.csv").drop(columns="made_from")
    older.assign(category_name="My " + older["category_name"]).to_csv(project / "older.csv", index=False)

    def using(name):
        return configure(**GUARANTEE, items=NO_COLUMN, taxonomy={"path": name})

    for name in ("measured.csv", "older.csv"):
        assert "no guarantee" in refusal("taxonomy", "-c", using(name))
    gist("taxonomy", "-c", using("guaranteed.csv"))


@pytest.mark.slow
def test_a_query_that_was_vouched_for_is_stated_and_a_large_epsilon_is_called_weak(configure):
    query = "from source qualify watch_ms < 100 * avg(watch_ms) over ()"
    release = build(
        configure(**GUARANTEE | {"privacy": {"epsilon": 20}}, events={"query": query, "query_is_per_user": True})
    )
    report = (release / "report.html").read_text()
    assert "events.query_is_per_user" in report
    assert '<b class="fail">Share this release only with people who may see the log itself.</b>' in report
    assert "too weak to rely on" in report
    assert "card pass" not in report


@pytest.mark.slow
def test_the_same_rows_in_other_files_are_not_charged_again(project, configure, log):
    deltalake = pytest.importorskip("deltalake")
    spent, config = charges(project), configure(**GUARANTEE, events={"path": "table"})
    for seed in range(2):
        deltalake.write_deltalake(project / "table", log.sample(frac=1, random_state=seed), mode="overwrite")
        with open_build(Project.open(config), Request()) as opened:
            opened.ensure("cohorts")
    assert charges(project) == spent


def test_init_writes_the_guarantee_where_the_log_affords_it(tmp_path):
    def drafted(users):
        views = pd.DataFrame({"user_id": np.repeat(range(users), 15), "item_id": np.tile(range(15), users)})
        views["timestamp"] = pd.Timestamp("2026-03-02") + pd.to_timedelta(2 * views["item_id"], unit="D")
        views.to_csv(tmp_path / "log.csv", index=False)
        (tmp_path / "items.csv").write_text("item_id,title\n" + "".join(f"{n},Film number {n}\n" for n in range(15)))
        gist("init", tmp_path / "log.csv", "--items", tmp_path / "items.csv", "-c", tmp_path / "gist.toml", "--force")
        return load_config(tmp_path / "gist.toml")

    assert drafted(300).privacy.epsilon is None
    config = drafted(3_000)
    assert (config.privacy.epsilon, config.privacy.budget, str(config.window.start)) == (4, 16, "2026-03-01")


def test_preview_warns_of_an_epsilon_that_the_log_cannot_afford(configure):
    result = gist("preview", "-c", configure(**GUARANTEE | {"privacy": {"epsilon": 1}}), "--json")
    assert (result.json["affordable_epsilon"], "will blur" in result.err) == (None, True)
