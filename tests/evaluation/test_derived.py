"""What the leaderboard keeps of each run is never stale: its files are those that writing from nothing gives."""

import json
import os
import random
import shutil

import numpy as np
import pytest

from gist_data import GistError
from gist_data.evaluation.boards import loading, pairs, publish
from gist_data.evaluation.boards.publish import write_leaderboard
from gist_data.evaluation.intervals import paired_intervals
from gist_data.evaluation.results import Run
from gist_data.evaluation.stored import derived
from gist_data.evaluation.stored.folder import run_path, save_run
from gist_data.evaluation.stored.runs import write_run
from gist_data.evaluation.tasks.interests.outcome import Claim, InterestsOutcome
from tests.support.commands import ROOT

WRITTEN = ("leaderboard.json", "leaderboard.csv", "leaderboard.html", "scores.parquet")
HISTORIES = 12
BOARD = {"data": "clips", "data_id": "1", "task": "interests", "split": "test", "histories": HISTORIES, "judge": "j"}
FROZEN = BOARD | {"protocol": "strict", "oracle": "frozen"}
POOLED = BOARD | {"protocol": "paper", "oracle": "pooled", "revision": 2}


def random_run(rng, model, board=FROZEN, *, repeats=1, errors=0.0):
    def outcome(number, repeat):
        claims = [Claim(f"topic {n}", n, rng.random() < 0.7, correct=1, out_of=1) for n in rng.sample(range(6), 3)]
        history = {"user_id": f"h{number}", "cohort": f"c{number // 2}", "segment": "ab"[number % 2], "events": number}
        status = "error" if rng.random() < errors else "answered"
        return InterestsOutcome(**history, repeat=repeat, status=status, oracle=[0, 1, 2], claims=claims)

    order = rng.sample(range(HISTORIES), HISTORIES) if rng.random() < 0.2 else range(HISTORIES)
    outcomes = [outcome(number, repeat) for repeat in range(repeats) for number in order]
    return Run(model=model, board=board, variant={}, changes=[], outcomes=outcomes)


def entries(results):
    return sorted((results / derived.FOLDER).glob("*"))


def assert_as_from_nothing(results):
    fresh = results.with_name("fresh")
    shutil.rmtree(fresh, ignore_errors=True)
    shutil.copytree(results, fresh, ignore=shutil.ignore_patterns(derived.FOLDER, *WRITTEN))
    write_leaderboard(results)
    write_leaderboard(fresh)
    assert [name for name in WRITTEN if (results / name).read_bytes() != (fresh / name).read_bytes()] == []
    assert [path.name for path in entries(results)] == [path.name for path in entries(fresh)]


@pytest.fixture
def results(tmp_path):
    for model in "abc":
        save_run(tmp_path / "results", random_run(random.Random(model), model))
    write_leaderboard(tmp_path / "results")
    return tmp_path / "results"


@pytest.fixture
def work(results, monkeypatch):
    """The models whose runs are parsed, and how many pairs are measured, from now on."""
    done, parse = {"parsed": [], "pairs": 0}, loading.parse_run

    def parsing(content, path):
        done["parsed"].append(json.loads(content)["model"])
        return parse(content, path)

    def measuring(differences, cohorts):
        done["pairs"] += len(differences)
        return paired_intervals(differences, cohorts)

    monkeypatch.setattr(loading, "parse_run", parsing)
    monkeypatch.setattr("gist_data.evaluation.boards.rows.parse_run", parsing)
    monkeypatch.setattr(pairs, "paired_intervals", measuring)
    return done


@pytest.mark.parametrize("seed", range(2))
def test_any_sequence_of_changes_gives_the_bytes_of_writing_from_nothing(results, seed):
    rng = random.Random(seed)

    def add_or_replace():
        options = {"repeats": rng.choice([1, 1, 2]), "errors": rng.choice([0, 0, 0, 0.2])}
        save_run(results, random_run(rng, rng.choice("abcde"), rng.choice([FROZEN, POOLED]), **options))

    def copy_in_without_details():
        run = random_run(rng, rng.choice("abcde"), rng.choice([FROZEN, POOLED]))
        write_run(run_path(results, run), run)

    def delete():
        if len(paths := sorted(results.glob("runs/*"))) > 1:
            rng.choice(paths).unlink()

    def lose_details():
        if blocks := sorted(results.glob("details/*/*.js")):
            rng.choice(blocks).unlink()

    def damage_an_entry():
        path = rng.choice(entries(results))
        path.write_bytes(path.read_bytes()[: rng.randrange(1 + path.stat().st_size)])

    changes = [*[add_or_replace] * 4, copy_in_without_details, delete, lose_details, damage_an_entry]
    for _ in range(10):
        for change in rng.choices(changes, k=3):
            change()
        assert_as_from_nothing(results)


def test_adding_a_run_scores_that_run_and_its_pairs_alone(results, work):
    run = random_run(random.Random(0), "d")
    write_run(run_path(results, run), run)
    write_leaderboard(results)
    write_leaderboard(results)
    assert (set(work["parsed"]), len(work["parsed"]), work["pairs"]) == ({"d"}, 2, 3)  # once more, for its details


def test_an_edit_that_keeps_a_files_size_and_time_is_seen(results):
    path = next(results.glob("runs/*"))
    before, scores = path.stat(), (results / "leaderboard.csv").read_text()
    path.write_bytes(path.read_bytes().replace(b'"is_verified":true', b'"is_verified":   0'))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_as_from_nothing(results)
    assert (path.stat().st_size, (results / "leaderboard.csv").read_text() != scores) == (before.st_size, True)


@pytest.mark.parametrize(("name", "value"), [("_CODE", "an upgrade"), ("DERIVED_FORMAT", 99)])
def test_other_code_uses_nothing_that_was_kept(results, work, monkeypatch, name, value):
    before = entries(results)
    monkeypatch.setattr(derived, name, value)
    write_leaderboard(results)
    assert (sorted(work["parsed"]), work["pairs"], set(before) & set(entries(results))) == (["a", "b", "c"], 3, set())


def test_after_a_crash_the_work_is_kept_and_only_our_own_drafts_are_removed(results, work, monkeypatch):
    save_run(results, random_run(random.Random(0), "d"))
    with monkeypatch.context() as patch:
        patch.setattr(publish, "write_text", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            write_leaderboard(results)
    (draft := entries(results)[0].with_name(f".{entries(results)[0].name}.0123.tmp")).touch()
    (foreign := draft.with_name("notes.txt")).touch()
    write_leaderboard(results)
    assert (work["parsed"], draft.exists(), foreign.exists()) == (["d"], False, True)
    foreign.unlink()
    assert_as_from_nothing(results)


def test_a_run_that_changes_between_two_readings_is_refused(results):
    [[row, *_]] = loading.rows_by_board(results).values()
    write_run(row.path, random_run(random.Random(0), row.run.model))
    with pytest.raises(GistError, match="changed while"):
        row.read_again()


def test_nothing_is_kept_of_runs_on_real_users(tmp_path):
    sample = shutil.copytree(ROOT / "tests/fixtures/v3/production", tmp_path / "sample")
    [board] = write_leaderboard(sample / "private/real").values()
    assert (len(board.comparisons), len(board.both_ways), list(sample.rglob(derived.FOLDER))) == (1, 1, [])


@pytest.mark.parametrize("sample", ["v1/results", "v2/results", "v3/gate/results", "v3/production/results"])
def test_older_runs_give_the_same_bytes_from_what_was_kept(tmp_path, sample):
    results = shutil.copytree(ROOT / "tests/fixtures" / sample, tmp_path / "results")
    write_leaderboard(results)
    assert entries(results)
    assert_as_from_nothing(results)


def test_entries_in_format_1_do_no_harm(tmp_path):
    results = shutil.copytree(ROOT / "tests/fixtures/v3/gate/results", tmp_path / "results")
    shutil.copytree(ROOT / "tests/fixtures/v3/scorecards", results / derived.FOLDER)
    assert_as_from_nothing(results)


@pytest.mark.parametrize("cohorts", [37, 1_001])
def test_a_pairs_interval_does_not_depend_on_the_pairs_that_are_measured_with_it(cohorts):
    differences = np.random.default_rng(0).normal(size=(9, 2 * cohorts))
    names = (np.arange(2 * cohorts) // 2).astype(str)
    alone = [paired_intervals(row[None], names)[0].tolist() for row in differences]
    assert paired_intervals(differences, names).tolist() == alone
