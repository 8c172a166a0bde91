"""The lines of `preview` that say what a build would make of the log."""

from typing import Any

from gist_data.cli.common import show

_MOST_VIEWS = 0.8


def show_outlook(result: dict[str, Any]) -> None:
    window = f" in the window from {result['window_start']}" if result["window_start"] else ""
    show(
        f"Cohorts:      up to {result['expected_cohorts']:,}, from {result['eligible_users']:,} eligible users{window}"
    )
    share = result["releasable_share"]
    if share is not None:
        items = result["releasable_items"]
        show(f"Releasable:   about {items:,} items have enough viewers, and they hold {share:.0%} of the views")
        if share < _MOST_VIEWS:
            show("              A release may hold fewer. If anyone may see your catalogue, set items.min_viewers = 0")
    if result["segments"]:
        show("Segments:     " + ", ".join(f"{name} {members:,}" for name, members in result["segments"].items()))
    if epsilon := result["affordable_epsilon"]:
        show(f"Guarantee:    the strongest that this log affords is privacy.epsilon = {epsilon:g} (lower is stronger)")
    else:
        show("Guarantee:    this log is too small for privacy.epsilon")
    if labelling := result["labelling"]:
        show(
            f"Labelling:    about {labelling['items']:,} items in {labelling['requests']:,} requests, with "
            f"{labelling['input_tokens']:,} tokens in and {labelling['output_tokens']:,} out, less what is stored"
        )
