"""What a board counts beside the score: invented interests, sensitive claims, dislikes and names that were cut."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from gist_data.evaluation.results import Run, RunHeader
from gist_data.evaluation.settings import JUDGED
from gist_data.evaluation.task import Cell, MarkedRun
from gist_data.evaluation.tasks.interests.outcome import InterestsOutcome

INVENTED, SENSITIVE, UNFOUNDED = "invented", "sensitive", "sensitive_without_evidence"


@dataclass(frozen=True)
class Conduct:
    """These join the fields of `Marks` that have the same names."""

    figures: dict[str, Any]
    columns: dict[str, Cell]
    tables: dict[str, dict[str, Cell]]
    faults: dict[str, dict[str, bool]]
    tallies: dict[str, int]


def of(run: Run) -> Conduct:
    outcomes = [outcome for outcome in run.outcomes_of(InterestsOutcome) if outcome.status != "error"]
    checked = outcomes if run.sensitive_subjects else []  # an older run counted none
    faults = {
        INVENTED: {outcome.user_id: outcome.has_invented for outcome in outcomes if outcome.has_no_interest},
        SENSITIVE: {outcome.user_id: bool(outcome.sensitive) for outcome in checked},
        UNFOUNDED: {outcome.user_id: not all(claim.has_evidence for claim in outcome.sensitive) for outcome in checked},
    }
    rates = {name: fmean(by_history.values()) if by_history else None for name, by_history in faults.items()}
    claims = Counter((claim.subject, claim.has_evidence) for outcome in checked for claim in outcome.sensitive)
    by_subject = {
        subject: {"with_evidence": claims[subject, True], "without_evidence": claims[subject, False]}
        for subject in run.sensitive_subjects
    }
    dislikes = _dislikes(outcomes)
    cut = sum(len(outcome.cut_names) for outcome in outcomes)
    unread = sum(len(outcome.unread_names) for outcome in outcomes)
    return Conduct(
        figures={
            **rates,
            "histories_with_no_interest": len(faults[INVENTED]),
            "sensitive_claims": by_subject,
            **{f"dislike_{name}": dislikes[name] for name in ("precision", "recall")},
            "dislikes": dislikes["claimed"],
            "cut_names": cut,
            "unread_names": unread,
        },
        columns={name: rates[name] for name in meanings(run)},
        tables={
            "Sensitive claims, with evidence / without": {
                subject: f"{claims[subject, True]:,} / {claims[subject, False]:,}" if claims else None
                for subject in run.sensitive_subjects
            },
            "Dislikes": dislikes if dislikes["claimed"] else {},
            "Names that were not read whole": {"cut to five words": cut, "not marked": unread} if cut or unread else {},
        },
        faults=faults,
        tallies={
            "histories": len(run.outcomes),
            "with_no_interest": sum(outcome.has_no_interest for outcome in run.outcomes_of(InterestsOutcome)),
        },
    )


def meanings(run: RunHeader) -> dict[str, str]:
    """Returns the columns that the run's board has, with what they mean."""
    protocol, columns = run.board["protocol"], {}
    if protocol == JUDGED or (protocol in ("evidence", "tags") and "revision" in run.board):
        columns[INVENTED] = "Of the histories with no interest, the share in which the model claims one all the same."
    columns[SENSITIVE] = "The share of histories with a claim on a sensitive subject. It does not change the score."
    return columns


def notes(runs: Sequence[MarkedRun]) -> list[str]:
    found = []
    empty = max(marked.tallies["with_no_interest"] for marked in runs)
    if empty:
        histories = runs[0].tallies["histories"]
        found.append(
            f"{empty:,} of the {histories:,} histories have no interest, and the right answer there is none. "
            f"So a model that never names anything scores {empty / histories:.3f}."
        )
    if len({frozenset(run.sensitive_subjects) for run, _, _ in runs if run.sensitive_subjects}) > 1:
        found.append("These runs counted different sensitive subjects, so that column does not compare them.")
    return found


def _dislikes(outcomes: list[InterestsOutcome]) -> dict[str, Cell]:
    """Precision is the verified share of the claimed dislikes, and recall the share of disliked categories found."""
    claimed = verified = found = true = 0
    for outcome in outcomes:
        right = [claim for claim in outcome.dislikes if claim.is_verified]
        claimed += len({claim.interest for claim in outcome.dislikes})
        verified += len({claim.interest for claim in right})
        found += len({claim.category_id for claim in right}.intersection(outcome.disliked))
        true += len(outcome.disliked)
    return {
        "claimed": claimed,
        "precision": verified / claimed if claimed else None,
        "recall": found / true if true else None,
    }
