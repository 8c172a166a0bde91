"""A release's manifest.json. Reading one fills in what an earlier gist-data left out, so no other code need know."""

from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

from gist_data.storage.files import read_json, read_versioned

RELEASE_FORMAT = 1
PROTOCOL = "evidence"  # of the releases that are built now
# From revision 2 on, the prompt lists the categories, a denial is a dislike, and a history with no interest is scored.
SCORING_REVISION = 2

# What a release may predate.
LANGUAGE_IN_PROMPT = "a prompt that names a language"  # such a release keeps the prompt that its baselines have
SURE_LABELS = "releasing only items with a sure label"
_BEFORE_THE_PROMPT_NAMED_A_LANGUAGE = ("gist-data 0.1.0", "gist-data 0.2.0")


class RealOrigin(TypedDict):
    """The release that real histories stand in for, and what its prompt lists."""

    release_id: str
    categories: list[str]
    signals: list[int]


class Manifest(TypedDict):
    """`settings` mirrors the config's sections, and `models` names each model by its role."""

    format_version: int
    name: str
    version: str
    license: str
    publication: dict[str, str]
    generator: str
    key_id: str
    canary: str
    taxonomy_id: str
    protocol: str  # the one that it is scored by, unless another is asked for
    scoring_revision: int  # a release keeps the one that it was built with, and so its prompt and its scores
    labels: dict[str, Any] | None  # as in `LabelOrigin`; None where their source is not known
    privacy: NotRequired[dict[str, float]]  # only under a guarantee
    settings: dict[str, dict[str, Any]]
    models: dict[str, dict[str, str]]
    counts: dict[str, Any]
    real: NotRequired[RealOrigin]  # only in the private folder that `evaluate --real` reads
    blind_copy_of: NotRequired[str]  # only in a copy without labels: the content id of its release
    predates: NotRequired[list[str]]  # never stored: `read_manifest` lists what came after this release's generator


def read_manifest(folder: Path) -> Manifest:
    manifest = read_versioned(folder / "manifest.json", newest=RELEASE_FORMAT)
    manifest.setdefault("protocol", "strict")
    manifest.setdefault("scoring_revision", 1)
    manifest.setdefault("publication", {})
    manifest["settings"].setdefault("privacy", {}).setdefault("excluded", [])
    manifest["predates"] = []
    if manifest["generator"] in _BEFORE_THE_PROMPT_NAMED_A_LANGUAGE:
        manifest["predates"].append(LANGUAGE_IN_PROMPT)
    if "labels" not in manifest:
        manifest["predates"].append(SURE_LABELS)
        manifest["labels"] = _labels_by_taxonomy_source(manifest["settings"]["taxonomy"]["source"])
    return cast(Manifest, manifest)


def predates(manifest: Manifest, change: str) -> bool:
    return change in manifest.get("predates", ())


def known_weakness(folder: Path) -> str | None:
    """A warning for a release whose generator is now known to expose users."""
    manifest = read_json(folder / "manifest.json") if (folder / "manifest.json").is_file() else {}
    generator = manifest.get("generator")
    if generator == "gist-data 0.1.0":
        cause = "weighted items by the raw views of a reference panel. Those users, and light users, can be recognised"
    elif generator == "gist-data 0.2.0" and "privacy" not in manifest:
        cause = "released items by an exact floor of viewers. The viewers of its rarest items can be recognised"
    else:
        return None
    return (
        f"{folder} was built by {generator}, which {cause} from it, whatever its privacy audit says. "
        "Stop giving it out, and build a new version: see CHANGELOG.md."
    )


def _labels_by_taxonomy_source(source: str) -> dict[str, str] | None:
    """A kept taxonomy does not say where its labels first came from."""
    if source == "kept":
        return None
    return {"source": "column" if source == "column" else "embedding"}
