"""On logs that differ by one user, no noisy query's true answer moves by more than its noise is scaled to."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from gist_data.audit.refits import Refitter
from gist_data.pipeline.build import open_build
from gist_data.project.folders import Project
from gist_data.project.request import Request
from gist_data.synthesis.measure.accounting import epsilon_of, rho_of
from gist_data.synthesis.measure.noise import SENSITIVITY, FreshNoise, Noise, clipped_sum
from gist_data.synthesis.viewers import UNIT


@given(st.integers(0, 2**32), st.sampled_from([1e-3, 1, 1e9]))
def test_a_row_of_any_size_moves_a_sum_by_one_at_most(seed, scale):
    rows = scale * np.random.default_rng(seed).normal(size=(5, 40))
    assert np.linalg.norm(clipped_sum(sparse.csr_array(rows)) - clipped_sum(sparse.csr_array(rows[1:]))) <= SENSITIVITY


def test_the_noise_has_the_size_that_is_charged_and_no_more_can_be_spent():
    rho = rho_of(4, 1e-6)
    assert (rho, epsilon_of(rho, 1e-6)) == pytest.approx((0.311, 4), rel=0.01)
    noise = FreshNoise(rho)
    assert noise.add_to(np.zeros(4_000, dtype=int), 0.6).std() == pytest.approx((2 * 0.6 * rho) ** -0.5, rel=0.08)
    with pytest.raises(RuntimeError, match="more than the budget"):
        noise.add_to(np.zeros(1, dtype=int), 0.5)


@pytest.mark.slow
def test_every_query_of_a_build_on_neighbouring_logs(configure, log, tmp_path, monkeypatch):
    """Later queries depend on earlier answers, so each neighbour is given the first log's."""
    users = log[["uid"]].drop_duplicates()
    bots = pd.DataFrame({"uid": [f"bot{n}" for n in range(3)]})
    pd.concat([users, bots]).assign(land=lambda rows: np.where(np.arange(len(rows)) % 2, "BR", "JP")).to_csv(
        tmp_path / "users.csv"
    )
    config = configure(
        events={"path": "log.parquet", "view_gap": 0},
        window={"start": "2026-03-01", "next": True},
        privacy={"epsilon": 8, "budget": 100},
        users={"path": "users.csv", "segment": "land", "segments": ["BR", "JP"]},
    )
    monkeypatch.setattr(Refitter, "decide", lambda *_, **__: ([], 0))  # the audit's own sums are never released
    add_to, answers = Noise.add_to, []

    def true_sums(rows):
        rows.to_parquet(tmp_path / "log.parquet")
        sums = []

        def replay(noise, true_sum, share):
            sums.append(true_sum)
            if len(answers) < len(sums):
                answers.append(add_to(noise, true_sum, share))
            return answers[len(sums) - 1].copy()

        monkeypatch.setattr(Noise, "add_to", replay)
        with open_build(Project.open(config), Request()) as build:
            build.ensure("cohorts")
        return sums

    bot = log.sample(1_000_000, replace=True, random_state=0).assign(uid="bot0")
    bot["ts"] = pd.Timestamp("2026-03-01") + pd.to_timedelta(5 * np.arange(len(bot)), unit="s")
    narrow_bot = bot[::50].assign(uid="bot1", video_id=log["video_id"].mode()[0], liked=True, reported=False)
    base = true_sums(log)
    for neighbour in (pd.concat([log, bot]), pd.concat([log, narrow_bot]), log[log["uid"] != log["uid"].mode()[0]]):
        moves = [np.linalg.norm(before - other) for before, other in itertools.zip_longest(base, true_sums(neighbour))]
        assert 0.9 * UNIT < max(moves) <= SENSITIVITY
    assert len(base) == 14
