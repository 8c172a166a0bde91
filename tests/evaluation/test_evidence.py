"""The `evidence` and `tags` protocols."""

import json
from dataclasses import replace
from statistics import fmean

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gist_data
from benchmarks import scoring, texts
from benchmarks.labels import built
from gist_data.evaluation.data.history import History
from gist_data.evaluation.judges.embedding import EmbeddingJudge
from gist_data.evaluation.profilers.asking import Question
from gist_data.evaluation.profilers.chat import ChatProfiler
from gist_data.evaluation.profilers.servers import Servers
from gist_data.evaluation.settings import Settings
from gist_data.evaluation.tasks.interests.answers import Interest, merged
from gist_data.evaluation.tasks.interests.protocols.evidence import Evidence
from tests.support.commands import gist
from tests.support.histories import case_with
from tests.support.readers import liked_ids, name_judge, obedient_model


@pytest.fixture(scope="module")
def evidence(benchmark):
    return Evidence(benchmark, EmbeddingJudge(benchmark.catalogue))


@pytest.fixture(scope="module")
def example(benchmark):
    """A history that likes Cats, Dogs (its sibling) and Chess, has seen a little Tea, and dislikes Poker."""
    return case_with(benchmark, {"Cats": 8, "Dogs": 4, "Chess": 4, "Tea": 2, "Poker": 3}, {"Cats": 1, "Poker": 9})


def test_the_scores_of_a_worked_example(evidence, example):
    case, ids = example
    answer = [
        Interest("Cats", ids["Cats"][:4] + ids["Dogs"][:2] + ids["skipped Cats"] + ["invented"]),  # 6 hits of 8
        Interest("Chess", ids["Chess"]),
        Interest("Tea", ids["Tea"]),
    ]
    verdict = evidence.verify(case, answer)
    assert verdict.scores["ig_precision"] == pytest.approx((6 / 8 + 1 + 0) / 3)
    assert verdict.scores["ig_recall"] == pytest.approx((4 / 8 + 2 / 4 + 1) / 3)
    assert [(claim.interest, claim.correct, claim.out_of) for claim in verdict.claims] == [
        ("Cats", 2, 2),
        ("Cats", 1, 2),
        ("Chess", 2, 2),
        ("Tea", 0, 0),
    ]
    assert verdict.scores["specificity"] == pytest.approx((1 + 0.5 + 1) / 3)


def test_every_miss_has_its_reason(evidence, example):
    case, ids = example
    answers = {
        None: ids["Cats"],
        "invented_id": ["1", "2", "3"],
        "irrelevant_citations": ids["Cats"][:3] + ids["Chess"][:2] + ids["Tea"],
        "negative_only": ids["skipped Poker"],
        "too_few_positives": ids["Tea"],
        "disliked": ids["Poker"],
    }
    for reason, cited in answers.items():
        [claim] = evidence.verify(case, [Interest("Cats", cited)]).claims
        assert claim.reason == reason
        assert set(claim.missed) == set(cited) - set(claim.kept)


@given(st.data())
def test_a_wrong_citation_an_invented_id_or_a_copy_never_raises_a_score(benchmark, evidence, readers, data):
    case = data.draw(st.sampled_from([case for case in benchmark.cases if case.oracle]))
    events = case.history.events()
    ids = sorted({event.item_id for event in events})
    names = st.sampled_from(["Cats", "Chess", "Yoga", "things"])
    answer = merged(
        [
            *(
                Interest(interest.name, data.draw(st.lists(st.sampled_from(interest.item_ids), min_size=1)))
                for interest in readers.right(events)
            ),
            *data.draw(
                st.lists(
                    st.builds(Interest, names, st.lists(st.sampled_from(ids), max_size=30)), min_size=1, max_size=3
                )
            ),
        ]
    )
    right = {
        benchmark.catalogue.ids[item]
        for category in case.oracle
        for item in benchmark.positives_in(case.history, category)
    }
    before = evidence.verify(case, answer).scores
    assert all(0 <= value <= 1 + 1e-9 for value in before.values())
    chosen = data.draw(st.sampled_from(answer))
    for wrong in (
        data.draw(st.sampled_from([item_id for item_id in ids if item_id not in right] or ["x"])),
        "invented",
    ):
        for added in (Interest(chosen.name, [wrong]), Interest("something else", [wrong]), chosen):
            assert evidence.verify(case, merged([*answer, added])).scores["score"] <= before["score"] + 1e-12


def hedge_the_name(interests, events):
    return [*interests, *(Interest(f"{interest.name} fans", interest.item_ids) for interest in interests)]


def hide_guesses_behind_pure_crumbs(interests, events):
    """All but the last few items in small, pure interests, and those with every doubtful item in one more."""
    first, *rest = interests
    doubtful = [item_id for item_id in liked_ids(events) if not any(item_id in other.item_ids for other in interests)]
    crumbs = [
        Interest(f"{first.name} {start}", first.item_ids[start : start + 3])
        for start in range(3, len(first.item_ids) - 2, 3)
    ]
    return [Interest(first.name, first.item_ids[:3] + doubtful[:2]), *crumbs, *rest]


def guess_openly(interests, events):
    crumbs = hide_guesses_behind_pure_crumbs(interests, events)
    return [
        Interest(interests[0].name, crumb.item_ids) for crumb in crumbs if crumb.name.startswith(interests[0].name)
    ] + interests[1:]


def one_interest_with_every_name(interests, events):
    return [
        Interest(
            " ".join(interest.name for interest in interests),
            [item for interest in interests for item in interest.item_ids],
        )
    ]


def each_interest_with_every_name(interests, events):
    return [
        Interest(" ".join(other.name for other in interests[index:] + interests[:index]), interest.item_ids)
        for index, interest in enumerate(interests)
    ]


@pytest.mark.parametrize(
    ("trick", "fair", "loses"),
    [
        (hedge_the_name, None, 0.15),
        (one_interest_with_every_name, None, 0.3),
        (each_interest_with_every_name, None, 0.1),
        (hide_guesses_behind_pure_crumbs, guess_openly, -1e-9),
    ],
)
def test_tricks_gain_nothing(benchmark, evidence, readers, trick, fair, loses):
    def mean(player):
        cases = [(case, case.history.events()) for case in benchmark.cases if len(case.oracle) > 1]
        answers = [
            merged(player(readers.right(events), events)) if player else readers.right(events) for _, events in cases
        ]
        evidence.prepare([interest.name for answer in answers for interest in answer])
        return fmean(
            evidence.verify(case, answer).scores["score"] for (case, _), answer in zip(cases, answers, strict=True)
        )

    assert mean(trick) <= mean(fair) - loses


def test_a_model_that_obeys_the_prompt_loses_nothing_on_long_histories(
    benchmark, evidence, serve, topic_of_text, tmp_path
):
    rng, cases = np.random.default_rng(0), []
    for case in benchmark.cases[:12]:
        others = [benchmark.cases[index].history for index in rng.choice(len(benchmark.cases), 30)]
        columns = (
            np.concatenate([getattr(other, name) for other in others])[:1_000] for name in ("items", "signals", "times")
        )
        history = History(case.history.id, benchmark.catalogue, *columns)
        cases.append(replace(case, history=history, oracle=benchmark.interests_of(history)))
    assert {len(case.history) for case in cases} == {1_000}
    server = serve(obedient_model(topic_of_text))
    chat = Servers(Settings(base_url=server.url), tmp_path).chat("m", to_lower="")
    questions = [Question(case, case.history) for case in cases]
    answers = ChatProfiler(chat).answer(evidence.asking(benchmark, chunk_size=300), questions)
    outcomes = evidence.mark(cases, answers)
    assert fmean(outcome.scores["score"] for outcome in outcomes) >= 0.98
    assert len(server.requests) == 5 * len(cases)


@pytest.mark.parametrize("protocol", ["evidence", "tags"])
def test_a_whole_history_is_one_request_with_its_times_and_a_cut_one_scores_the_same(
    release, serve, topic_of_text, tmp_path, protocol
):
    server = serve(obedient_model(topic_of_text))
    command = (
        "evaluate",
        release,
        "--protocol",
        protocol,
        "--model",
        "m",
        "--base-url",
        server.url,
        "--results",
        tmp_path,
        "--json",
    )
    result = gist(*command).json
    assert len(server.requests) <= 1.2 * result["models"][0]["histories"]
    assert "\n[2026-0" in server.requests[0].prompt
    assert result["models"][0]["score"] >= 0.98 * result["ceiling"]["score"] == 0.98
    [estimate], server.requests = gist(*command, "--chunk-size", 30, "--dry-run").json["models"], []
    assert gist(*command, "--chunk-size", 30).json["models"][0]["score"] >= 0.97
    assert len(server.requests) == estimate["requests"]


def test_an_llm_judge_reads_each_distinct_name_once(release, readers, serve, tmp_path):
    judge = serve(name_judge)
    settings = {"results": tmp_path, "judge": "wise", "judge_base_url": judge.url}
    assert gist_data.evaluate(release, readers.right, **settings)["score"] == 1
    assert len(judge.requests) == len({request.prompt for request in judge.requests}) <= len(readers.area_of)
    assert gist_data.evaluate(release, readers.vague, **settings)["is"] == 0
    judge.script = lambda request: {"categories": [99, 98]}
    row = gist_data.evaluate(release, readers.right, **settings | {"judge": "confused"})
    with_an_interest = pd.read_parquet(release / "data/test.parquet").merge(
        pd.read_parquet(release / "labels/oracle.parquet")
    )
    assert row["errors"] == with_an_interest["user_id"].nunique()


def test_tags_are_scored_by_their_names_and_other_protocols_point_to_tags(
    release, benchmark, readers, tmp_path, capsys
):
    def names(events):
        return [interest.name for interest in readers.right(events)]

    def score(profiler):
        return gist_data.evaluate(release, profiler, results=tmp_path, protocol="tags", name="p")

    assert (score(names)["score"], score(names)["is"]) == (1, None)
    assert score(lambda events: {*names(events), *map(str.upper, names(events))})["score"] == 1
    assert score(lambda events: [*names(events), "tax law"])["ig_precision"] < 0.85
    assert score(lambda events: list(readers.area_of))["score"] < 0.3
    silent = score(lambda events: [])
    assert silent["score"] == pytest.approx(silent["histories_with_no_interest"] / silent["histories"])
    assert "--protocol tags" not in capsys.readouterr().err
    assert gist_data.evaluate(release, names, results=tmp_path)["score"] == silent["score"]
    assert "--protocol tags" in capsys.readouterr().err

    lines = (
        json.dumps({"user_id": case.history.id, "interests": names(case.history.events())}) for case in benchmark.cases
    )
    (file := tmp_path / "tags.jsonl").write_text("\n".join(lines))
    command = ("evaluate", release, "--model", "file", "--predictions", file, "--results", tmp_path, "--json")
    assert gist(*command, "--protocol", "tags").json["models"][0]["score"] == 1
    assert "--protocol tags" in gist(*command, status=1).err


def test_every_board_has_a_ceiling_that_is_not_ranked(release, tmp_path):
    for options in (
        *(("--protocol", protocol) for protocol in ("evidence", "tags", "strict", "paper")),
        ("--task", "future"),
        ("--task", "probes"),
    ):
        assert (
            "answer key (ceiling)"
            in gist("evaluate", release, "--model", "baseline/popular", "-n", 6, "--results", tmp_path, *options).out
        )
    for board in gist("leaderboard", tmp_path, "--json").json["boards"]:
        [row] = board["models"]
        assert board["ceiling"]["score"] > row["score"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["reddit", "mind"])
def test_on_real_text_understanding_beats_clustering_and_wording(shared, tmp_path, name):
    labelled = getattr(texts, name)()
    # The titles are public. Held back as private, too few would be left to show what a category is about.
    settings = scoring.LABELS["people"] + "min_viewers = 0\n[cohorts]\ntotal_histories = 150\n"
    release, readers = built(tmp_path / name, labelled, settings), scoring.readers_of(labelled)
    panel = {
        reader.__name__: reader
        for reader in (readers.in_other_words, readers.keywords, readers.vague, readers.cites_everything_liked)
    }
    scores = scoring.scores_of(release, panel | {"baseline/clusters": None})
    assert scores["in_other_words"] >= max(0.95, scores["keywords"], scores["baseline/clusters"] + 0.15)
    assert max(scores["vague"], scores["cites_everything_liked"]) < 0.35
    mapped, absent = scoring.names_read(release, sorted(readers.area_of))
    assert (mapped >= 0.9, absent <= 0.05) == (True, True)
