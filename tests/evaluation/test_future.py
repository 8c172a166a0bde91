from collections import Counter

import numpy as np
import pytest

from gist_data.evaluation.tasks.future.board import CELLS
from gist_data.evaluation.tasks.future.retrieval import retrieval_scores
from tests.support.commands import gist, refusal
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


def test_it_needs_a_next_window(tmp_path):
    assert "window.next" in refusal("evaluate", tmp_path / "data.csv", "--task", "future", "--model", "baseline/repeat")
