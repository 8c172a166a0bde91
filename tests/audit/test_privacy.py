"""The privacy audit must decide, and must object to releases that deserve it."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from gist_data.audit import refits
from gist_data.audit.findings import Trial, findings_of
from gist_data.audit.measure import measure
from gist_data.audit.privacy import attack_a_merge
from gist_data.audit.sides import load_sample
from gist_data.audit.targets import Audiences, Shown, Targets
from gist_data.engine.warehouse import Warehouse
from gist_data.evidence import EvidenceRule
from gist_data.pipeline.build import open_build
from gist_data.pipeline.protection import measured
from gist_data.pipeline.stages.refitting import refitter_of
from gist_data.project.folders import Project
from gist_data.project.request import Request
from gist_data.release.read import Release
from gist_data.synthesis import weights
from gist_data.synthesis.pools import drawable_categories
from gist_data.synthesis.viewers import item_totals
from tests.support.commands import gist, refusal
from tests.support.projects import build, warehouse_of, write_config


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("shift", "users", "verdict"),
    [(0, 2_000, "pass"), (0, 30, "inconclusive"), (1, 200, "fail"), (0, 5, "inconclusive")],
)
def test_the_gate_goes_by_the_whole_interval(rng, shift, users, verdict):
    scores = np.linspace(-2, 2, users)
    assert measure(scores + shift, scores, 0.6).verdict == verdict


def test_the_interval_covers_a_known_auc(rng):
    intervals = [measure(rng.normal(0.358, size=150), rng.normal(size=50), 0.6).interval for _ in range(200)]
    assert 180 <= sum(low < 0.6 < high for low, high in intervals) < 200


def test_a_few_sure_catches_fail_though_the_auc_is_low(rng):
    used, control = rng.normal(size=(2, 2_000))
    assert measure(used, control, 0.6).verdict == "pass"
    used[:160] += 10
    result = measure(used, control, 0.6)
    assert (result.verdict, result.interval[1] < 0.6) == ("fail", True)


def test_chance_alone_hardly_ever_catches_too_many(rng):
    assert sum(measure(rng.normal(size=500), rng.normal(size=40), 0.6).catches_too_many for _ in range(200)) <= 2


def test_a_low_auc_does_not_pass_while_the_share_caught_is_in_doubt(rng):
    used, unused = rng.normal(size=(2, 300))
    used[:9] += 10  # 3%, the bound itself
    result = measure(used, unused, 0.6)
    assert (result.interval[1] < 0.6, result.verdict) == (True, "inconclusive")


def test_each_kind_of_attack_catches_copies_of_real_users_and_a_merge_of_them(built_config, rng):
    with Warehouse(built_config.parent / ".gist/work/clips/warehouse.duckdb") as warehouse:
        sample = load_sample(warehouse)
        audiences = Audiences(item_totals(warehouse, "all_viewers", 2), drawable_categories(warehouse))
    targets, copies = Targets(sample, audiences, EvidenceRule(), rng), sample.side(sample.is_member)
    shown = Shown(copies, np.bincount(copies.item, minlength=audiences.viewers.size), np.full(len(copies), ""))
    findings = findings_of(targets, [Trial(sample.is_member, targets.attack(shown))])
    aucs = {finding.attack: finding.result.auc for finding in findings if finding.group == "members"}
    assert min(aucs["rare_item_overlap"], aucs["category_profile"]) > 0.95
    assert min(aucs["hidden_interest"], aucs["item_likelihood"]) > 0.65
    assert max(finding.result.auc for finding in attack_a_merge(targets, sample, audiences.viewers.size)) > 0.9


def test_a_published_audit_has_decided_and_its_report_opens_with_who_may_have_it(release):
    privacy = Release.open(release).audit()["privacy"]
    assert (privacy["verdict"], {row["verdict"] for row in privacy["attacks"]}) == ("pass", {"pass"})
    assert privacy["refits"] > 1
    for page in ("report.html", "README.md"):
        assert "You may share this release with colleagues and partners" in (release / page).read_text()


@pytest.mark.slow
def test_histories_swapped_for_real_events_block_the_release(built_config):
    with warehouse_of(built_config) as tables:
        tables.execute(
            """
            create or replace table history_events as
            with members as (select user_key, 1 + user_row % 60 as number from sampled_users where panel = 'member')
            select printf('h%04d', number) as history_id, period, item_key, signal, time_us // 1000000 as second,
                time_us as position
            from sampled_events join members using (user_key) semi join item_pools using (period, item_key)
            """
        )
        tables.execute("delete from stored_stages where name = 'oracle'")  # so that the labels match again
    assert "Privacy verdict: fail" in gist("build", "-c", built_config, "--version", "2.0.0", status=1).err
    assert not (built_config.parent / "releases/clips/2.0.0").exists()


@pytest.mark.slow
def test_releases_that_together_show_who_was_used_block_the_next(built_config):
    """The earlier release's scores are replaced by those of one that leaks."""
    path = built_config.parent / ".gist/records/clips/1.0.0/attack_scores.parquet"
    with warehouse_of(built_config) as tables:
        members = tables.sql("select user_key from panels where panel = 'member'").df()["user_key"]
    scores = pd.read_parquet(path).assign(canary="of other histories")
    scores["item_likelihood/all"] += 2 * scores["user_key"].isin(members)
    scores.to_parquet(path)
    messages = gist("build", "-c", built_config, "--version", "2.0.0", status=1).err
    assert "Together with clips 1.0.0: The item likelihood attack" in messages
    assert not (built_config.parent / "releases/clips/2.0.0").exists()


@pytest.fixture(scope="module")
def long_tailed(tmp_path_factory):
    """2,000 users with a dozen views each, most of them on items that few others saw."""
    folder, rng = tmp_path_factory.mktemp("tail"), np.random.default_rng(0)
    items = pd.DataFrame({"item": range(3_000)}).assign(topic=lambda rows: "Topic " + (rows["item"] % 8).astype(str))
    items.assign(caption=items["topic"]).to_csv(folder / "items.csv", index=False)
    chances = 1 / np.arange(3, 3_003) ** 0.9
    views = pd.DataFrame(
        {"user": np.repeat(range(2_000), 12), "item": rng.choice(3_000, 24_000, p=chances / chances.sum())}
    )
    views.to_csv(folder / "log.csv", index=False)
    return {
        "name": "tail",
        "events": {"path": folder / "log.csv", "user": "user", "item": "item"},
        "signals": {"implicit_positive": "true"},
        "items": {"path": folder / "items.csv", "category": "topic"},
        "cohorts": {"total_histories": 3_000},
    }


def test_the_audit_fails_an_exact_floor_of_viewers_and_passes_the_noisy_threshold(
    long_tailed, tmp_path, monkeypatch, rng
):
    def behind_a_floor(refitter, was_used, more, rng):
        viewers = (was_used @ (refitter.targets.clipped_views > 0).astype(int))[None]
        return np.where(viewers >= 5, np.maximum(viewers + rng.normal(0, 10, viewers.shape), 1), 0)

    with open_build(Project.open(write_config(tmp_path / "gist.toml", long_tailed)), Request()) as opened:
        assert opened.summary("noise")["verdict"] == "pass"
        monkeypatch.setattr(refits.Refitter, "_item_weights", behind_a_floor)
        findings, _ = refitter_of(opened.inputs_of("noise")).decide(refits.MoreNoise(), rng, most_refits=20)
    [presence] = [
        finding.result for finding in findings if (finding.attack, finding.group) == ("rare_item_presence", "members")
    ]
    assert (presence.verdict, presence.catch_rate > 0.05) == ("fail", True)


@pytest.mark.slow
def test_too_little_noise_is_raised_until_the_audit_passes_and_the_cost_is_said(long_tailed, tmp_path, monkeypatch):
    monkeypatch.setitem(measured._LEAST_NOISE, "items", 4)
    monkeypatch.setattr(weights, "_SIGMA_OF_WEIGHTS", 2)
    monkeypatch.setattr(weights, "_LOWEST_WEIGHT", 2.5)
    release = build(write_config(tmp_path / "gist.toml", long_tailed))
    privacy = json.loads((release / "audit.json").read_text())["privacy"]
    assert (privacy["verdict"], privacy["more_noise"]["items"] > 1, privacy["more_noise"]["items_lost"] > 0) == (
        "pass",
        True,
        True,
    )
    assert "The audit did not pass with the least noise" in (release / "report.html").read_text()


@pytest.mark.slow
def test_a_log_too_small_for_any_release_is_told_how_many_users_would_do(long_tailed, tmp_path):
    def first(users):
        return write_config(
            tmp_path / "gist.toml",
            long_tailed,
            events={"query": f"from source where user::int < {users}"},
            cohorts={"total_histories": 100},
        )

    message = refusal("build", "-c", first(60), "--version", "1.0.0")
    needed = int(re.search(r"too small for a release.*It needs about ([\d,]+) users", message)[1].replace(",", ""))
    assert 60 < needed <= 2_000
    assert build(first(needed * 1.3)).is_dir()  # not all users have ten events
