"""The ways to put the interests task and to verify its answers. docs/scoring.md compares them."""

from typing import Any

from gist_data.errors import GistError
from gist_data.evaluation.tasks.interests.protocols.base import Protocol
from gist_data.evaluation.tasks.interests.protocols.evidence import Evidence
from gist_data.evaluation.tasks.interests.protocols.judged import Judged
from gist_data.evaluation.tasks.interests.protocols.paper import Paper
from gist_data.evaluation.tasks.interests.protocols.strict import Strict
from gist_data.evaluation.tasks.interests.protocols.tags import Tags

PROTOCOLS: dict[str, type[Protocol[Any]]] = {
    "evidence": Evidence,
    "judged": Judged,
    "tags": Tags,
    "strict": Strict,
    "paper": Paper,
}


def protocol_named(name: str, data: object) -> type[Protocol[Any]]:
    """`data` names the release in the message, since a newer one may ask for a protocol that is not here."""
    if name not in PROTOCOLS:
        raise GistError(f"{data} is scored by '{name}', which this gist-data lacks. Upgrade it, or give --protocol.")
    return PROTOCOLS[name]
