"""Each audit must object to histories that deserve it."""

import dataclasses
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from gist_data.audit.attacks import item_pairs, with_rarest_first
from gist_data.audit.coherence import Wording, audit_coherence
from gist_data.audit.fidelity import audit_fidelity
from gist_data.audit.measure import measure
from gist_data.audit.realism import real_or_drawn_auc
from gist_data.audit.rounding import published
from gist_data.audit.sides import Side, Sides, load_histories, load_sample, sides_of
from gist_data.audit.validity import audit_validity
from gist_data.config import Embedding, load_config
from gist_data.engine.warehouse import Warehouse
from gist_data.evidence import EvidenceRule
from gist_data.text.embeddings import Embedder
from gist_data.text.words import tf_idf
from tests.support.chat_server import topic_profiler
from tests.support.projects import build, released_items

RULE = EvidenceRule()


@pytest.fixture
def warehouse(built_config):
    with Warehouse(built_config.parent / ".gist/work/clips/warehouse.duckdb") as opened:
        yield opened


@pytest.fixture
def sides(warehouse):
    return sides_of(load_sample(warehouse), load_histories(warehouse, 0), 0)


@pytest.fixture
def wording(warehouse):
    """Takes a side's items for the released ones."""
    texts = warehouse.frame("select item_text from items order by item_key")["item_text"].to_numpy()
    return lambda side: Wording(np.unique(side.item), tf_idf(texts[np.unique(side.item)]))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@given(st.integers(20, 2_000), st.floats(0, 1))
def test_a_published_share_moves_in_steps_of_two_users_or_more(users, share):
    shown = {published({"auc": share + moved / users}, users)["auc"] for moved in np.linspace(0, 1.9, 20).tolist()}
    assert len(shown) <= 2
    assert all(abs(auc - share) < 0.15 for auc in shown)


def test_the_classifier_tells_distorted_histories_from_real_users_and_not_other_real_users(sides, wording, rng):
    def auc(histories):
        swapped = dataclasses.replace(sides, histories=histories)
        return real_or_drawn_auc(swapped, wording(histories), RULE, rng)

    assert auc(sides.members) < 0.7
    assert auc(dataclasses.replace(sides.histories, item=rng.permutation(sides.histories.item))) > 0.85


@pytest.mark.parametrize(
    ("field", "distort", "name"),
    [
        ("category", lambda values: values // 2, "category_mix"),
        ("signal", lambda values: np.minimum(values, 1), "signal_mix"),
        ("second", lambda values: values + 8 * 3_600, "hour_of_day"),
        ("owner", lambda values: values // 4, "history_length"),
    ],
)
def test_fidelity_names_what_was_distorted(sides, wording, rng, field, distort, name):
    def verdict(histories):
        names = {number: str(number) for number in sides.members.category_ids.tolist()}
        audit = audit_fidelity(
            dataclasses.replace(sides, histories=histories),
            RULE,
            rng,
            viewers=np.bincount(sides.members.item, minlength=560),
            names=names,
            wording=wording(histories),
            has_times=True,
        )
        return audit["measures"][name]["verdict"]

    faithful = sides.members  # so few histories can be off by chance; the demo's test holds that many are not
    distorted = dataclasses.replace(faithful, **{field: distort(getattr(faithful, field))})
    assert (verdict(faithful), verdict(distorted)) == ("pass", "warn")


def test_fidelity_warns_of_histories_with_no_order_or_drift(warehouse, sides, wording, rng):
    later = sides_of(load_sample(warehouse), load_histories(warehouse, 1), 1)

    def warnings(first, second):
        swapped, next_sides = dataclasses.replace(sides, histories=first), dataclasses.replace(later, histories=second)
        measures, _ = audit_coherence(swapped, next_sides, wording(first), RULE, rng)
        assert len(measures) == 5
        return {name for name, row in measures.items() if row["verdict"] == "warn"}

    real = sides.members
    shuffled = np.lexsort((rng.random(len(real.owner)), real.owner))
    in_no_order = dataclasses.replace(
        real, **{name: getattr(real, name)[shuffled] for name in ("item", "category", "signal")}
    )
    strangers = later.members.only(later.members.owner > 0)

    assert warnings(real, later.members) == set()
    assert warnings(in_no_order, later.members) == {"staying_in_a_category", "interests_that_start_or_stop"}
    assert warnings(real, strangers) == {"interests_that_last"}


def test_fidelity_warns_of_histories_that_keep_to_no_brand(rng):
    wording = Wording(np.arange(100), tf_idf([f"brand{item // 10} product{item}" for item in range(100)]))

    def people(loyalty):
        owner, zeros = np.arange(200).repeat(8), np.zeros(1_600, dtype=int)
        brand = np.where(rng.random(1_600) < loyalty, owner % 10, rng.integers(10, size=1_600))
        return Side(
            owner, 10 * brand + rng.integers(10, size=1_600), zeros, zeros == 0, zeros + 1, zeros, np.array([1])
        )

    def verdict(loyalty):
        measures, _ = audit_coherence(Sides(people(0.6), people(0.6), people(loyalty)), None, wording, RULE, rng)
        return measures["taste_within_categories"]["verdict"]

    assert [verdict(loyalty) for loyalty in (0, 0.6, 0.9)] == ["warn", "pass", "warn"]


def test_the_attack_on_pairs_finds_users_whose_pairs_were_copied_though_every_item_is_as_common(rng):
    def holders(count):
        items = rng.random((count, 400)).argsort(axis=1)[:, :8]
        return sparse.csr_array((np.ones(items.size), (np.arange(count).repeat(8), items.ravel())), (count, 400))

    targets = holders(1_000)

    def auc(released):
        scores = item_pairs(with_rarest_first(targets, np.ones(400)), released)
        return measure(scores[:500], scores[500:], 0.57).auc

    halves = sparse.csr_array(targets[:500].multiply(rng.random((500, 400)) < 0.6))
    assert auc(halves) > 0.8
    assert auc(holders(500)) == pytest.approx(0.5, abs=0.05)


def test_validity_warns_of_histories_with_no_interests_of_their_own(warehouse, sides, built_config, rng):
    shuffled = dataclasses.replace(sides.histories, item=rng.permutation(sides.histories.item))
    audit = audit_validity(
        warehouse,
        dataclasses.replace(sides, histories=shuffled),
        load_config(built_config),
        Embedder(Embedding()),
        rng,
        [],
    )
    assert (audit["verdict"], len(audit["profilers"])) == ("warn", 8)


@pytest.mark.slow
def test_real_histories_reach_a_model_only_on_the_flag(built_config, serve, topic_of_text, platform):
    server = serve(topic_profiler(topic_of_text))
    built_config.write_text(
        built_config.read_text()
        + f'validity = {{models = [{{model = "/srv/secret/ours", base_url = "{server.url}"}}]}}\n'
    )
    build(built_config, "2.0.0")
    assert not server.requests
    audit = json.loads((build(built_config, "3.0.0", "--send-real-histories") / "audit.json").read_text())
    assert "secret" not in json.dumps(audit)
    assert "ours" in [row["name"] for row in audit["validity"]["profilers"]]
    prompts = "".join(request.prompt for request in server.requests)
    assert not any(user in prompts for user in platform.tastes.user_ids)


@pytest.mark.slow
def test_validity_shows_the_hashtags_that_the_release_holds(configure, serve):
    server = serve(lambda request: [])
    config = configure(items={"style": "hashtags"}, validity={"models": [{"model": "m", "base_url": server.url}]})
    released = set(released_items(build(config, "1.0.0", "--send-real-histories"))["object_text"])
    shown = {text for request in server.requests for _, _, text in request.events}
    assert all(text.startswith("#") for text in shown)
    assert len(shown & released) > 0.9 * len(shown)
