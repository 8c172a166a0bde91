import numpy as np
import pytest

from gist_data.evaluation.intervals import clustered_interval
from tests.support.chat_server import topic_profiler
from tests.support.commands import gist


def test_intervals_cover_the_mean_though_a_cohorts_histories_are_alike():
    rng = np.random.default_rng(0)
    cohorts = np.repeat(np.arange(12), 10).astype(str)
    intervals = [clustered_interval(np.repeat(rng.random(12), 10), cohorts) for _ in range(100)]
    assert sum(low < 0.5 < high for low, high in intervals) >= 90
    assert np.mean([high - low for low, high in intervals]) < 0.45


@pytest.fixture
def results(release, serve, topic_of_text, tmp_path):
    server = serve(topic_profiler(topic_of_text))
    gist(
        "evaluate",
        release,
        *("--model", "a", "--model", "b", "--model", "baseline/all"),
        "--base-url",
        server.url,
        "--results",
        tmp_path,
    )
    return tmp_path


def test_the_board_says_which_models_cannot_be_told_apart(results):
    [board] = gist("leaderboard", results, "--json").json["boards"]
    apart = {(pair["first"], pair["second"]): pair["can_be_told_apart"] for pair in board["comparisons"]}
    assert (apart["a", "b"], apart["a", "baseline/random"]) == (False, True)
    assert "a and b cannot be told apart" in gist("leaderboard", results).out


@pytest.mark.slow
def test_the_page_shows_the_labels_source_the_slices_and_the_claims(page, results):
    page.goto((results / "leaderboard.html").as_uri())
    for words in ("Labels come from the platform's own", "Medians", "Score by history length", "Rank:"):
        assert words in page.inner_text("body")
    assert page.problems == []
