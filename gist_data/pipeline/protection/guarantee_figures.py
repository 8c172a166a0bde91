"""What a release under a guarantee says of its users. Every figure comes from the fit, and none from the log."""

import numpy as np

from gist_data.pipeline.protection.base import SourceCounts
from gist_data.pipeline.store import Summary
from gist_data.pipeline.workspace import Workspace
from gist_data.project.fits import stored_items, stored_tastes
from gist_data.project.ledger import Spending

_IN_THE_RECORD = "Comparing with real users would tell of them, so that audit stays in the publisher's private record."


def audits_from_the_fit(workspace: Workspace, spending: Spending) -> dict[str, Summary]:
    not_measured = {"verdict": "not_measured", "reason": _IN_THE_RECORD}
    return {
        "privacy": _privacy(workspace, spending),
        "fidelity": not_measured | {"measures": {}, "charts": [], "against_the_fit": _against_the_fit(workspace)},
        "validity": not_measured | {"rank_agreement": None, "profilers": []},
    }


def counts_from_the_fit(workspace: Workspace) -> SourceCounts:
    """What the fit does not measure is None. The control is estimated from its share."""
    tastes, control = stored_tastes(workspace.warehouse), workspace.config.panels.control
    estimates = {
        "member_events": tastes.members * sum(window.traits["events"].mean for window in tastes.windows),
        "users": stored_items(workspace.warehouse).users / (1 - control),
        "members": tastes.members,
        "control_users": tastes.members * control / (1 - control),
    }
    unmeasured = dict.fromkeys(("rows_read", "events_kept", "events_in_window"))
    totals = unmeasured | {name: round(count) for name, count in estimates.items()}
    return SourceCounts(totals, dropped={}, is_partly_logged=None)


def _privacy(workspace: Workspace, spending: Spending) -> Summary:
    config, privacy = workspace.config, workspace.config.privacy
    if workspace.kept_version:
        reason = "Each user has differential privacy. The categories come from an earlier fit, so go by the total ε."
    else:
        reason = f"Each user has differential privacy, at ε = {privacy.epsilon:g} and δ = {privacy.delta:g}."
    sources = {"events": config.events, "users": config.users}
    return {
        "verdict": "pass",
        "reason": reason,
        "attack_auc": None,
        "merged_auc": None,
        "attacks": [],
        "epsilon": privacy.epsilon,
        "delta": privacy.delta,
        "total_epsilon": round(spending.epsilon(), 2),
        "total_delta": spending.delta,
        "charges": spending.charges,
        "vouched_for": [name for name, source in sources.items() if source and source.query_is_per_user],
    }


def _against_the_fit(workspace: Workspace) -> dict[str, float]:
    """How well the histories keep to the fit, in the first window."""
    tastes = stored_tastes(workspace.warehouse)
    window, histories = tastes.windows[0], workspace.store.summary("histories")["histories"]
    counts = workspace.warehouse.frame(
        "select history_id, category_id, count(*) as events from history_events join pool_items using (item_key) "
        "where period = 0 group by all order by all"
    )
    shares = counts["events"] / counts.groupby("history_id")["events"].transform("sum") / histories
    drawn = shares.groupby(counts["category_id"]).sum().reindex(tastes.category_ids, fill_value=0)
    measured = np.sum(window.category_shares, axis=0)
    return {
        "category_mix_distance": round(float(np.abs(drawn - measured).sum() / 2), 3),
        "interests_in_the_fit": round(window.traits["likes"].mean, 2),
        "interests_in_histories": round(workspace.store.summary("oracle")["interests"] / histories, 2),
    }
