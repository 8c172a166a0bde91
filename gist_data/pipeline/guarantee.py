"""What a release says of real users under a guarantee. Every figure here follows from the fit and the config."""

from typing import Any

import numpy as np

from gist_data.pipeline.build import Build
from gist_data.synthesis.guarantee.accounting import epsilon_of
from gist_data.synthesis.noisy_statistics import NoisyTastes

_IN_THE_RECORD = "Comparing with real users would tell of them, so that audit stays in the publisher's private record."


def audits_from_the_fit(build: Build, charges: dict[str, float]) -> dict[str, Any]:
    """`charges` is the ledger as it stood when the release was first published."""
    privacy, tastes = build.config.privacy, _tastes(build)
    reason = f"Each user has differential privacy, at ε = {privacy.epsilon:g} and δ = {privacy.delta:g}."
    if build.kept_version:
        reason = "Each user has differential privacy. The categories come from an earlier fit, so go by the total ε."
    return {
        "privacy": {
            "verdict": "pass",
            "reason": reason,
            "attack_auc": None,
            "merged_auc": None,
            "attacks": [],
            "epsilon": privacy.epsilon,
            "delta": privacy.delta,
            "total_epsilon": round(epsilon_of(sum(charges.values()), privacy.delta), 2),
            "charges": charges,
        },
        "fidelity": {
            "verdict": "not_measured",
            "reason": _IN_THE_RECORD,
            "measures": {},
            "charts": [],
            "against_the_fit": _against_the_fit(build, tastes),
        },
        "validity": {"verdict": "not_measured", "reason": _IN_THE_RECORD, "rank_agreement": None, "profilers": []},
    }


def source_counts_from_the_fit(build: Build) -> dict[str, int | None]:
    """None for what the fit does not measure. The control is estimated from its share."""
    tastes, control = _tastes(build), build.config.panels.control
    counts = {
        "member_events": tastes.members * sum(window.traits["events"].mean for window in tastes.windows),
        "users": build.fits["items"].noisy["users"] / (1 - control),
        "members": tastes.members,
        "control_users": tastes.members * control / (1 - control),
    }
    return dict.fromkeys(("rows_read", "events_kept", "events_in_window")) | {
        name: round(count) for name, count in counts.items()
    }


def _tastes(build: Build) -> NoisyTastes:
    build.ensure("noisy_tastes")
    return NoisyTastes.model_validate(build.fits["tastes"].noisy)


def _against_the_fit(build: Build, tastes: NoisyTastes) -> dict[str, Any]:
    """Whether the draw keeps to the fit, in the first window."""
    window, histories = tastes.windows[0], build.facts("history_events")["histories"]
    counts = build.warehouse.frame(
        "select history_id, category_id, count(*) as events from history_events join pool_items using (item_key) "
        "where period = 0 group by all order by all"
    )
    shares = counts["events"] / counts.groupby("history_id")["events"].transform("sum") / histories
    drawn = shares.groupby(counts["category_id"]).sum().reindex(tastes.category_ids, fill_value=0)
    return {
        "category_mix_distance": round(float(np.abs(drawn - np.sum(window.category_shares, axis=0)).sum() / 2), 3),
        "interests_in_the_fit": round(window.traits["likes"].mean, 2),
        "interests_in_histories": round(build.facts("oracle")["interests"] / histories, 2),
    }
