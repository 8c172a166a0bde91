"""The probes task."""

import dataclasses
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gist_data
from gist_data.evaluation.tasks.probes.variants import KINDS, Planter
from gist_data.evidence import EvidenceRule
from tests.support.commands import gist, refusal
from tests.support.readers import obedient_model


@pytest.fixture
def probe(release, tmp_path):
    return lambda profiler: gist_data.evaluate(release, profiler, task="probes", split="all", results=tmp_path)


def test_each_flaw_fails_its_own_kind(probe, readers):
    assert probe(readers.right)["probes"] == dict.fromkeys(KINDS, 1)
    flaws = {
        "drowned": readers.ignores_negatives,
        "flipped": readers.reads_skips_as_views,
        "repeated": readers.counts_repeats,
    }
    for kind, reader in flaws.items():
        row = probe(reader)
        assert row["probes"][kind] == row["probe_intervals"][kind][1] == 0
        assert row["score"] * row["histories"] <= row["skipped_probes"][kind] + 1e-9  # only sets that lack it pass


def test_saying_nothing_or_citing_everything_passes_nothing(probe):
    assert set(probe(lambda events: [])["probes"].values()) == {0}
    assert probe(lambda events: [gist_data.Interest("all", [event.item_id for event in events])])["score"] == 0


def test_every_model_gets_the_same_probes_and_the_board_shows_intervals(release, serve, topic_of_text, tmp_path):
    server = serve(obedient_model(topic_of_text))
    command = ("evaluate", release, "--task", "probes", "--base-url", server.url, "-n", 5, "--results", tmp_path)
    for model in "ab":
        assert "1.00 (1.00–1.00)" in gist(*command, "--model", model).out
    first, second = (
        {request.prompt for request in server.requests if request.body["model"] == model} for model in "ab"
    )
    assert first == second
    assert "a file cannot answer them" in refusal(*command, "--model", "m", "--predictions", release / "audit.json")


@given(
    st.data(),
    st.builds(
        EvidenceRule,
        implicit_positives=st.integers(2, 5),
        explicit_positives=st.integers(2, 3),
        floor=st.sampled_from([0, 0.05, 0.2]),
    ),
    st.sampled_from([(0, 1, 2, 3), (0, 0, 2, 2), (1, 1, 3, 3), (0, 1, 1, 1)]),
)
def test_under_any_rule_and_signals_the_variants_differ_only_in_their_topic_and_the_rule_agrees(
    benchmark, data, rule, signals
):
    cases = [
        dataclasses.replace(
            case, history=dataclasses.replace(case.history, signals=np.array(signals)[case.history.signals])
        )
        for case in benchmark.cases
    ]
    changed = dataclasses.replace(benchmark, cases=cases, rule=rule)
    variants = Planter(changed).variants(data.draw(st.sampled_from(cases)))
    topic = changed.item_categories[changed.catalogue.positions[min(variants[0].planted_ids)]]
    assert {variant.kind for variant in variants} <= set(KINDS) - (
        set() if max(signals) > 1 else {"flipped", "drowned"}
    )
    others = set()
    for variant in variants:
        history = variant.history
        assert (topic in changed.interests_of(history)) == KINDS[variant.kind]
        assert set(history.signals) <= set(signals)
        assert (np.diff(history.times) >= np.timedelta64(0)).all()
        others.add(tuple(event for event in history.events() if event.item_id not in variant.planted_ids))
    assert len(others) == 1


def test_the_topics_parent_is_no_interest_of_the_history(benchmark):
    planter, parents = Planter(benchmark), benchmark.category_parents
    for case in benchmark.cases:
        planted = benchmark.catalogue.positions[min(planter.variants(case)[0].planted_ids)]
        assert parents[benchmark.item_categories[planted]] not in {parents[category] for category in case.oracle}


def test_times_do_not_give_the_planted_events_away(probe):
    def blind(events):
        twins = [event for event, following in itertools.pairwise(events) if event.time == following.time]
        return [gist_data.Interest("twins", [event.item_id for event in twins if event.signal.endswith("positive")])]

    assert probe(blind)["probes"]["planted"] < 0.2
