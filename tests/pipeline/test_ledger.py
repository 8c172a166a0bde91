"""The total that fits have spent never falls."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from gist_data.errors import GistError
from gist_data.monitoring.budget import budget_of
from gist_data.project.fits import StoredFit
from gist_data.project.folders import Project
from gist_data.project.ledger import Ledger
from gist_data.synthesis.measure.accounting import rho_of
from tests.support.commands import gist, refusal

GUARANTEE = {"window": {"start": "2026-03-01"}}


@pytest.fixture
def ledger_of(configure):
    def opened(folder="", **privacy):
        project = Project.open(configure(folder, **GUARANTEE, privacy={"epsilon": 4, **privacy}))
        project.create_private_folder()
        return Ledger(project)

    return opened


def spend(ledger, number, *, epsilon=4, delta=1e-6):
    with ledger.locked():
        ledger.charge(
            StoredFit(part="items", settings="", log=str(number), rho=rho_of(epsilon, delta), noisy={"n": number}),
            delta,
        )


def test_a_looser_delta_frees_no_budget_even_if_the_ledger_is_lost(ledger_of, configure, tmp_path):
    spend(ledger_of(delta=1e-9), 0, delta=1e-9)
    (tmp_path / ".gist/ledger.json").unlink()
    assert ledger_of(delta=1e-3).spending.epsilon() == pytest.approx(4, abs=0.01)
    loose = configure(**GUARANTEE, privacy={"epsilon": 4, "delta": 1e-3, "budget": 6})
    assert "at δ = 1e-09, past privacy.budget = 6" in refusal("taxonomy", "-c", loose)


def test_projects_that_share_a_ledger_lose_no_charge(ledger_of, tmp_path):
    ledgers = [ledger_of(name, ledger=tmp_path / "shared.json") for name in ("one", "other")]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda side: [spend(ledgers[side], (side, n)) for n in range(10)], range(2)))
    assert len(ledger_of("fresh", ledger=tmp_path / "shared.json").spending.charges) == 20


def test_charges_follow_a_project_to_a_shared_ledger_and_back(ledger_of, tmp_path):
    spend(ledger_of("other", ledger=tmp_path / "shared.json"), 0)
    spend(ledger_of(), 1)
    assert len(ledger_of(ledger=tmp_path / "shared.json").spending.charges) == len(ledger_of().spending.charges) == 2


def test_a_fresh_checkout_stops_at_four_times_epsilon(ledger_of, configure, tmp_path):
    spend(ledger_of("earlier", ledger=tmp_path / "shared.json"), 0, epsilon=15.5)
    config = configure(**GUARANTEE, privacy={"epsilon": 4, "ledger": "shared.json"})
    assert "past privacy.budget = 16, four times privacy.epsilon" in refusal("taxonomy", "-c", config)
    gist("taxonomy", "-c", configure(**GUARANTEE, privacy={"epsilon": 4, "ledger": "shared.json", "budget": 20}))


def test_the_releases_that_are_said_to_be_left_are_those_that_the_budget_allows(ledger_of, tmp_path):
    spend(ledger := ledger_of(budget=10), 0)
    budget = budget_of(Project.open(tmp_path / "gist.toml"))
    assert (budget["spent"], budget["left"]) == pytest.approx((4, 6), abs=0.01)
    allowed = [ledger.spending.epsilon((budget["releases_left"] + more) * rho_of(4, 1e-6)) <= 10 for more in (0, 1)]
    assert allowed == [True, False]
    ledger_of("unspent", budget=4)
    assert budget_of(Project.open(tmp_path / "unspent/gist.toml"))["releases_left"] == 1


def test_a_ledger_in_a_folder_that_is_not_mounted_is_not_begun_afresh(ledger_of, tmp_path):
    with pytest.raises(GistError, match="Create or mount the folder"):
        ledger_of(ledger=tmp_path / "mount/ledger.json")


@pytest.mark.parametrize(
    "damage",
    [
        *(
            lambda stored, rho=rho: stored | {"charges": dict.fromkeys(stored["charges"], rho)}
            for rho in (0, -1, 1e-9, "1", None)
        ),
        lambda stored: stored | {"charges": {}},
        lambda stored: stored | {"charges": []},
        lambda stored: stored | {"delta": 1e-3},
        lambda stored: {"format_version": 1, "charges": dict.fromkeys(stored["charges"], 0)},
        lambda stored: {"format_version": 1, "charges": dict.fromkeys(stored["charges"], float("nan"))},
        lambda stored: {"format_version": 1},
        lambda stored: [stored],
        lambda stored: None,
    ],
)
def test_a_damaged_ledger_is_refused(ledger_of, tmp_path, damage):
    spend(ledger_of(), 0)
    path = tmp_path / ".gist/ledger.json"
    path.write_text(json.dumps(damage(json.loads(path.read_text()))))
    with pytest.raises(GistError, match=r"ledger.json is damaged.*Restore it"):
        ledger_of()


def test_a_charge_that_was_lowered_in_an_old_ledger_counts_as_its_fit_shows(ledger_of, tmp_path):
    spend(ledger := ledger_of(), 0)
    lowered = {"format_version": 1, "charges": dict.fromkeys(ledger.spending.charges, 1e-9)}
    (tmp_path / ".gist/ledger.json").write_text(json.dumps(lowered))
    assert ledger_of().spending == ledger.spending
