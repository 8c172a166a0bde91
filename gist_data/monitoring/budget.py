"""The privacy budget that a project has spent, and how many more releases the rest pays for."""

import math
from typing import Any

from gist_data.project.folders import Project
from gist_data.project.ledger import Ledger, Spending
from gist_data.project.records import all_records
from gist_data.synthesis.measure.accounting import rho_of

_ROUNDING = 1e-6  # in ε, which a build allows too


def budget_of(project: Project) -> dict[str, Any] | None:
    """Returns None for a project that has never had a guarantee. The total counts fits that were not published."""
    privacy = project.config.privacy
    records = [record for record in all_records(project) if record.has_guarantee]
    if not (privacy.epsilon or records):
        return None
    project.create_private_folder()
    spending = Ledger(project).spending
    budget = {
        "spent": spending.epsilon(),
        "delta": spending.delta if spending.charges else privacy.delta,
        "spent_by_version": {
            record.version: Spending(charges=record.charges, delta=record.total_delta).epsilon() for record in records
        },
    }
    if not privacy.epsilon:
        return budget | dict.fromkeys(("epsilon", "budget", "left", "releases_left"))
    most_rho = rho_of(privacy.most_epsilon + _ROUNDING, min(spending.delta, privacy.delta))
    rho_left = max(most_rho - sum(spending.charges.values()), 0)
    return budget | {
        "epsilon": privacy.epsilon,
        "budget": privacy.most_epsilon,
        "left": max(privacy.most_epsilon - spending.epsilon(), 0),
        "releases_left": math.floor(rho_left / rho_of(privacy.epsilon, privacy.delta)),
    }


def budget_in_words(budget: dict[str, Any]) -> str:
    spent = f"Fits have spent ε = {budget['spent']:.2f} at δ = {budget['delta']:g}"
    if budget["budget"] is None:
        return f"{spent}. The config no longer asks for a guarantee."
    left = budget["releases_left"]
    releases = {0: "no further release", 1: "one more release"}.get(left, f"{left:,} more releases")
    return (
        f"{spent}, of a budget of {budget['budget']:g}. "
        f"The {budget['left']:.2f} that is left pays for {releases} at ε = {budget['epsilon']:g}."
    )
