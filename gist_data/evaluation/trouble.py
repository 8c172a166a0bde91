"""Tells the user what went wrong in a run, and how to go on."""

from gist_data.display.progress import warn
from gist_data.evaluation.results import Run
from gist_data.llm.cost import Budget
from gist_data.llm.text import quoted

_SHOWN_CHARACTERS = 500


def how_to_resume(earlier_runs: list[Run]) -> str:
    if finished := [run.label for run in earlier_runs if run.usage and run.is_complete]:
        return f"Run again to go on, without {' and '.join(finished)}, which finished and would be asked afresh."
    return "Run again to go on."


def warn_of_trouble(run: Run, budget: Budget, advice: str) -> None:
    failed = {outcome.user_id: outcome for outcome in run.outcomes if outcome.error}.values()
    errors = [outcome.error.rstrip(".") for outcome in failed if outcome.error and not outcome.is_refused]
    if refusals := [outcome.error for outcome in failed if outcome.is_refused]:
        warn(
            f"{len(refusals):,} histories are unscored, the first as {refusals[0]}. "
            "Loosen the server's filter or reword the prompt, and run again."
        )
    if errors and budget.is_spent:
        warn(f"The budget of {budget.limit:g} is spent, with {len(errors):,} histories unscored. {advice}")
    elif errors:
        warn(f"{len(errors):,} histories are unscored, the first because of: {errors[0]}. {advice}")
    if run.is_mostly_unreadable:
        example = next(filter(None, (outcome.unreadable_reply for outcome in run.outcomes)), "")
        fix = "Check their form against the prompt's."
        if "parser" in run.variant:
            fix = "If the parser is at fault, mend it and add --reuse-replies."
        shown = (
            "`gist-data explain` shows them." if run.is_real else f"One of them: {quoted(example[:_SHOWN_CHARACTERS])}"
        )
        warn(f"Most answers of {run.model} could not be read. {fix} {shown}")
    if cut_off := run.usage.get("cut_off_replies"):
        warn(f"{cut_off:,} answers of {run.model} ran into the cap on tokens, and are read as far as they go.")
