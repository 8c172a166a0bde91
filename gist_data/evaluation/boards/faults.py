"""Compares two runs' rates of faults that the score does not show, such as sensitive claims."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any

from gist_data.errors import GistError, suggest
from gist_data.evaluation.boards.rows import Row


def compare_faults(before: Row, after: Row, gates: Mapping[str, float]) -> dict[str, dict[str, Any]]:
    """Returns each rate that both runs measured alike, on the histories that they share.

    A gate on a rate that cannot be compared is refused, since it could never fail.
    """
    known = after.marks.faults
    for name, allowed in gates.items():
        if name not in known:
            choice = suggest(name, known) if known else "This task counts nothing beside its score."
            raise GistError(f"--gate does not know '{name}'. {choice}")
        if isinstance(allowed, bool) or not isinstance(allowed, int | float) or not 0 <= allowed < 1:
            raise GistError(f"--gate takes a rise in the rate from 0 to under 1, as in {name}=0.02.")
    compared = {}
    for name, new in known.items():
        old = before.marks.faults[name]
        users = [user for user in new if user in old]
        is_alike = not name.startswith("sensitive") or {*before.run.sensitive_subjects} == {
            *after.run.sensitive_subjects
        }
        if users and is_alike:
            rise = fmean(new[user] - old[user] for user in users)
            compared[name] = {
                "base": fmean(old[user] for user in users),
                "new": fmean(new[user] for user in users),
                "difference": rise,
                "histories": len(users),
                "allowed": gates.get(name),
                "has_failed": name in gates and rise > gates[name] + 1e-9,
            }
        elif name in gates and not is_alike:
            raise GistError("The runs did not count the same sensitive subjects. Evaluate both with one --sensitive.")
        elif name in gates and not (before.unscored or after.unscored):
            raise GistError(f"No history of these runs can show `{name}`. Use more histories, or remove its --gate.")
    return compared
