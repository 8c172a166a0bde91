"""Each audit's warnings, with the figure that warned and the advice that the audit derived."""

from dataclasses import dataclass
from typing import Any

MIN_RANK_AGREEMENT = 0.9
MAX_MEAN_GAP = 0.08
LESS_EXPOSURE = "Raise items.min_viewers or cohorts.min_users, or set a low privacy.epsilon."


@dataclass(frozen=True)
class Remedy:
    subject: str
    figure: str
    change: str


def remedies(audit: dict[str, Any]) -> list[Remedy]:
    return [*_for_privacy(audit["privacy"]), *_for_fidelity(audit["fidelity"]), *_for_validity(audit["validity"])]


def _for_privacy(privacy: dict[str, Any]) -> list[Remedy]:
    """Only a guarantee's private report can hold another verdict than a pass."""
    if privacy["verdict"] == "pass":
        return []
    change = "The guarantee holds regardless, and a lower privacy.epsilon tightens it."
    measured = [row for row in privacy["attacks"] if row["verdict"] != "pass" and row["auc"] is not None]
    if not measured:
        return [Remedy("Privacy", privacy["reason"], change)]
    worst = max(measured, key=lambda row: (row["verdict"] == "fail", row["interval"][1] - row["bound"]))
    low, high = worst["interval"]
    figure = f"AUC {low:.2f} to {high:.2f}, with a bound of {worst['bound']:.2f}"
    subject = f"Privacy: {worst['attack']} on {worst['group']}".replace("_", " ")
    if len(measured) > 1:
        subject += f", and {len(measured) - 1} more in the table"
    return [Remedy(subject, figure, change)]


def _for_fidelity(fidelity: dict[str, Any]) -> list[Remedy]:
    windows = {"": fidelity, ", in the next window": fidelity.get("next_window", {"measures": {}})}
    return [
        Remedy(
            f"Fidelity: {name.replace('_', ' ')}{window}",
            _figure(row),
            row["advice"],
        )
        for window, window_audit in windows.items()
        for name, row in window_audit["measures"].items()
        if row["verdict"] == "warn"
    ]


def _figure(row: dict[str, Any]) -> str:
    if "real_value" in row:
        return f"{row['synthetic_value']:.3f} in histories, and {row['real_value']:.3f} among control users"
    return f"{row['synthetic']:.2f}, with a limit of {row['limit']:.2f}"


def _for_validity(validity: dict[str, Any]) -> list[Remedy]:
    if validity["verdict"] != "warn":
        return []
    figure = (
        f"Rank agreement {validity['rank_agreement']:.2f}, with a floor of {MIN_RANK_AGREEMENT}; "
        f"mean gap {validity['mean_gap']:.2f}, with a limit of {MAX_MEAN_GAP}"
    )
    return [Remedy("Validity", figure, validity["advice"])]
