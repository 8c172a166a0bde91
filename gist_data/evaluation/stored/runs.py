"""A run's file, which is also what `evaluate --out` writes as a baseline. Reading migrates every older format.

Format 1 called an outcome's scores `retrieval`, and under `paper` did not join the oracle with a run's categories.
Format 2 had no attempt, and no latency or models in its usage. The defaults of `Run` stand in for those.
"""

import codecs
import functools
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from gist_data.errors import GistError
from gist_data.evaluation.results import Outcome, Run
from gist_data.evaluation.tasks import TASKS
from gist_data.evaluation.tasks.interests.protocols.paper import JOINED_ORACLE_SIZE
from gist_data.storage.files import read_versioned, write_text

RESULTS_FORMAT = 3
# In the file, every outcome ends with these fields, whatever its task. A new task's fields need no entry here.
_BLANK_FIELDS: dict[str, Any] = {
    "oracle": [],
    "explicit_oracle": [],
    "claims": [],
    "cell": None,
    "scores": {},
    "queries": [],
}


def write_run(path: Path, run: Run) -> None:
    document = {"format_version": RESULTS_FORMAT, **run.model_dump()}
    for outcome in document["outcomes"]:
        for name, blank in _BLANK_FIELDS.items():
            outcome[name] = outcome.pop(name, blank)
    write_text(path, to_json(document, inf_nan_mode="null").decode() + "\n")


def read_run(path: Path) -> Run:
    return parse_run(path.read_bytes(), path)


def parse_run(content: bytes, path: Path) -> Run:
    """`content` is what was read from `path`."""
    try:
        document = from_json(content.removeprefix(codecs.BOM_UTF8))
        if document["format_version"] <= RESULTS_FORMAT:
            return _as_run(_migrated(document), written_at=path.stat().st_mtime)
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    read_versioned(path, newest=RESULTS_FORMAT)  # it has more exact refusals, for bad JSON and for a newer format
    raise GistError(f"{path} is no run's file, or is damaged. Delete it and evaluate again, with --reuse-replies.")


def _migrated(document: dict[str, Any]) -> dict[str, Any]:
    board = document["board"]
    has_unjoined_oracle = board.get("protocol") == "paper" and "revision" not in board
    for outcome in document["outcomes"]:
        if "retrieval" in outcome:
            outcome["scores"] = outcome.pop("retrieval")
        if has_unjoined_oracle and outcome["status"] != "error":
            outcome.setdefault("scores", {}).setdefault(JOINED_ORACLE_SIZE, len(outcome["oracle"]))
    return document


def _as_run(document: dict[str, Any], *, written_at: float) -> Run:
    """A run of a task that this gist-data lacks still opens. Only scoring it is refused."""
    task = TASKS.get(document["board"]["task"])
    outcomes = _list_of(task.outcome_type if task else Outcome).validate_python(document["outcomes"])
    return Run.model_validate(document | {"outcomes": outcomes, "written_at": written_at})


@functools.cache
def _list_of(outcome_type: Any) -> TypeAdapter[list[Outcome]]:
    return TypeAdapter(list[outcome_type])
