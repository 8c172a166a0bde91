import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score, recall_score

import gist_data
from gist_data import Ranking
from gist_data.evaluation.data.benchmark import from_release
from gist_data.evaluation.data.history import History
from gist_data.evaluation.tasks.future.board import CELLS
from gist_data.evaluation.tasks.future.item_knn import ItemNeighbours
from gist_data.evaluation.tasks.future.retrieval import retrieval_scores
from gist_data.release.read import Release
from tests.support.commands import gist, refusal
from tests.support.modules import TINY_RELEASE
from tests.support.projects import build


def test_recall_and_ndcg():
    found = retrieval_scores([7, 1, 8, 2], np.array([1, 2]), k=3)
    assert found == pytest.approx({"recall": 0.5, "ndcg": (1 / np.log2(3)) / (1 + 1 / np.log2(3))})


@pytest.fixture
def scored(release, serve, topic_of_text, tmp_path):
    def favourites(request):
        liked = Counter(topic_of_text[text] for _, signal, text in request.events if signal.endswith("positive"))
        return {
            "queries": ["tax law"] if request.body["model"] == "lost" else [name for name, _ in liked.most_common(3)]
        }

    options = ("--task", "future", "--split", "all", "--base-url", serve(favourites).url, "--results", tmp_path)
    return gist("evaluate", release, "--model", "good", "--model", "lost", *options, "--json").json["models"]


def test_a_model_is_scored_in_four_cells_by_what_its_queries_retrieve(scored, tmp_path):
    good, lost = scored
    assert list(good["cells"]) == list(CELLS)
    assert good["score"] > 2 * lost["score"]
    assert good["recall_by_slice"]["interests that persist"] > good["recall_by_slice"]["new interests"]
    assert "unseen cohorts, after" in gist("leaderboard", tmp_path).out


@pytest.mark.slow
def test_the_page_shows_the_cells(page, scored, tmp_path):
    page.goto((tmp_path / "leaderboard.html").as_uri())
    assert "train cohorts, before" in page.inner_text("body")


def test_runs_with_another_chunk_size_stand_side_by_side_and_unused_options_are_named(release, tmp_path):
    command = ("evaluate", release, "--task", "future", "--model", "baseline/repeat", "--results", tmp_path)
    assert "does not use" not in gist(*command).err
    unused = ("--judge", "wise", "--protocol", "strict", "--threshold", "nonsense=1")
    assert "does not use --protocol, --judge, --threshold." in gist(*command, "--chunk-size", 5, *unused).err
    [board] = gist("leaderboard", tmp_path, "--json").json["boards"]
    assert [row["label"] for row in board["models"]] == ["baseline/repeat", "baseline/repeat (chunk_size 5)"]


@pytest.mark.slow
def test_items_with_a_domain_are_sliced_by_it(configure, platform, tmp_path):
    platform.videos.assign(kind=np.where(platform.videos["topic"] % 2, "odd", "even")).to_parquet(
        tmp_path / "items.parquet"
    )
    release = build(configure(items={"path": "items.parquet", "domain": "kind"}, window={"next": True}))
    command = ("evaluate", release, "--task", "future", "--model", "baseline/repeat", "--results", tmp_path / "r")
    assert {"domain odd", "domain even"} <= gist(*command, "--json").json["models"][0]["recall_by_slice"].keys()


@given(st.permutations(range(30)), st.sets(st.integers(0, 29), min_size=1), st.integers(1, 30))
def test_ndcg_and_recall_are_scikit_learns(ranked, targets, k):
    is_target, place = np.isin(range(30), list(targets)), np.argsort(ranked)
    expected = {"ndcg": ndcg_score([is_target], [-place], k=k), "recall": recall_score(is_target, place < k)}
    assert retrieval_scores(ranked, np.array(sorted(targets)), k) == pytest.approx(expected)


@given(st.lists(st.sets(st.integers(0, 11), min_size=1, max_size=5), min_size=2, max_size=12))
def test_item_knn_ranks_unseen_items_by_their_summed_cosine(likes):
    matrix = np.array([[item in liked for item in range(14)] for liked in likes], dtype=float)
    columns = matrix / np.maximum(np.linalg.norm(matrix, axis=0), 1)
    seen = np.array(sorted(likes[0]))
    expected = (columns.T @ columns)[seen].sum(axis=0).round(9)
    by_popularity = np.argsort(-matrix.sum(axis=0), kind="stable")
    neighbours = ItemNeighbours([np.array(sorted(liked)) for liked in likes], by_popularity, asked_about=seen)
    history = History("h", None, seen, np.ones(len(seen), dtype=int), seen)
    unseen = [item for item in by_popularity if item not in seen]
    assert neighbours.ranked_for(history, 6) == sorted(unseen, key=lambda item: -expected[item])[:6]


def test_a_ranking_is_scored_from_a_function_or_a_file_and_an_unknown_id_keeps_its_place(release, tmp_path, capsys):
    later = Release.open(release).events(future=True).to_pandas()
    liked = later[later["interaction_type"].str.endswith("positive")].astype(str).groupby("user_id")["object_id"]
    options = {"task": "future", "n": 5, "k": 2, "results": tmp_path}

    def score_with(*first):
        lines = [json.dumps({"user_id": user, "item_ids": [*first, *map(int, ids)]}) for user, ids in liked]
        (tmp_path / "ranked.jsonl").write_text("\n".join(lines))
        return gist_data.evaluate(release, predictions=tmp_path / "ranked.jsonl", **options)["score"]

    assert score_with() == 1
    assert score_with("unknown") == pytest.approx(1 - 1 / (1 + 1 / np.log2(3)))
    for answer, field in ((Ranking([]), "empty"), (Ranking("17"), "unparsable"), (Ranking([("17", 1)]), "unparsable")):
        assert gist_data.evaluate(release, lambda _, answer=answer: answer, **options)[field] == 5
    assert gist_data.evaluate(release, lambda _: Ranking(["a platform's id"]), **options)["score"] == 0
    assert "--real has the platform's" in capsys.readouterr().err


def test_without_a_next_window_each_historys_end_is_hidden_and_predicted(tmp_path):
    seen = []
    row = gist_data.evaluate(
        TINY_RELEASE, lambda events: seen.append(events) or Ranking([]), task="future", n=3, results=tmp_path
    )
    histories = [case.history.events() for case in from_release(Release.open(TINY_RELEASE)).select("test")[:3]]
    assert seen == [events[: int(0.75 * len(events))] for events in histories]
    assert list(row["cells"]) == ["unseen cohorts, before"]
    command = ("--task", "future", "--results", tmp_path, "--model")
    assert "has seen it" in refusal("evaluate", TINY_RELEASE, *command, "file", "--predictions", tmp_path / "file")
    assert "needs a release" in refusal("evaluate", tmp_path / "data.csv", *command, "baseline/repeat")
