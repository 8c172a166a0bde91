"""The lines of `preview` that say what a build would make of the log."""

from typing import Any

from gist_data.cli.common import show


def show_outlook(result: dict[str, Any]) -> None:
    window = f" in the window from {result['window_start']}" if result["window_start"] else ""
    show(
        f"Cohorts:      up to {result['expected_cohorts']:,}, from {result['eligible_users']:,} eligible users{window}"
    )
    share = result["releasable_share"]
    if share is not None:
        show(f"Releasable:   about {share:.0%} of the views are on items that stand clear of the noise")
    if result["segments"]:
        show("Segments:     " + ", ".join(f"{name} {members:,}" for name, members in result["segments"].items()))
    epsilon = result["affordable_epsilon"]
    affords = f"affords privacy.epsilon = {epsilon:g} or more" if epsilon else "is too small for privacy.epsilon"
    show(f"Guarantee:    this log {affords}")
    if labelling := result["labelling"]:
        show(
            f"Labelling:    about {labelling['items']:,} items in {labelling['requests']:,} requests, with "
            f"{labelling['input_tokens']:,} tokens in and {labelling['output_tokens']:,} out, less what is stored"
        )
