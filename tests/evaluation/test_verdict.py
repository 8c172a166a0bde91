"""How often the gate passes and fails, in simulations."""

from collections import Counter

import numpy as np
import pytest

from gist_data.evaluation.boards.verdict import Difference

DEFAULT_TEST_HISTORIES = 3_500
KINDS = ["spread", "pass or fail", "rare failures"]


def differences(kind, cohort, trials=1_000):
    """Between two equal models whose luck is independent, which is the hardest case."""
    rng = np.random.default_rng(len(cohort))

    def scores():
        luck = rng.random((trials, cohort[-1] + 1))[:, cohort]  # a cohort's histories fare alike
        noisy = luck**0.4 * rng.uniform(0.9, 1, luck.shape)
        return {"spread": noisy, "pass or fail": luck > 0.7, "rare failures": luck > 0.03}[kind].astype(float)

    return scores() - scores()


def shares(rows, cohort, margin=0):
    verdicts = Counter(difference.verdict(margin) for difference in Difference.of_each(rows, cohort.astype(str)))
    return {
        "worse": verdicts["worse"] / len(rows),
        "passed": (verdicts["no_difference"] + verdicts["better"]) / len(rows),
    }


@pytest.mark.parametrize("kind", KINDS)
def test_on_a_default_release_equal_models_pass_95_times_in_100_and_a_drop_is_found(kind):
    cohort = np.arange(DEFAULT_TEST_HISTORIES)
    rows = differences(kind, cohort)
    assert shares(rows, cohort)["passed"] >= 0.95
    assert shares(rows - 0.05, cohort)["worse"] >= 0.95


@pytest.mark.parametrize("cohorts", [4, 6, 8, 12, 30, 200])
@pytest.mark.parametrize("kind", KINDS)
def test_at_any_size_equal_models_are_seldom_worse_and_a_worse_one_seldom_passes(cohorts, kind):
    cohort = np.repeat(np.arange(cohorts), np.random.default_rng(cohorts).integers(1, 4, cohorts))
    rows = differences(kind, cohort)
    assert shares(rows, cohort)["worse"] <= 0.05
    assert shares(rows - 0.06, cohort)["passed"] <= 0.05


def test_a_model_that_fails_on_one_history_in_ten_does_not_pass_on_a_sample_that_misses_those():
    for histories in (4, 12, 30, 60):
        rows = -(np.random.default_rng(0).random((1_000, histories)) < 0.1).astype(float)
        assert shares(rows, np.arange(histories))["passed"] <= 0.01


@pytest.mark.parametrize("difference", [-1, 0, 1])
def test_four_histories_never_pass(difference):
    [four] = Difference.of_each(np.full((1, 4), float(difference)), list("abcd"))
    assert (four.verdict(0), four.verdict(0.9)) == ("inconclusive", "inconclusive")


@pytest.mark.parametrize(("kind", "margin"), [("spread", 0), ("spread", 0.03), ("pass or fail", 0)])
def test_the_histories_that_it_asks_for_are_enough_for_an_equal_model(kind, margin):
    few = np.arange(100)
    asked = [
        difference.histories_needed(margin)
        for difference in Difference.of_each(differences(kind, few, 20), few.astype(str))
    ]
    enough = np.arange(int(np.median(asked)))
    assert shares(differences(kind, enough, 400), enough, margin)["passed"] >= 0.93
    half = enough[: len(enough) // 2]
    assert shares(differences(kind, half, 400), half, margin)["passed"] < 0.9
