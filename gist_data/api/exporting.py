"""Writes a release in another form."""

import json
from pathlib import Path
from typing import Any

from gist_data.config import validated
from gist_data.display.progress import warn
from gist_data.errors import GistError
from gist_data.evaluation.placeholders import check_system_prompt
from gist_data.evaluation.settings import Settings, flag_of
from gist_data.evaluation.tasks.interests.examples import Examples
from gist_data.release.blind import write_blind_copy
from gist_data.release.export import export
from gist_data.release.read import Release
from gist_data.storage.files import read_text, write_text

_SETTINGS_OF = {"gistbench": (), "blind": ("protocol", "list_categories")}  # chat takes them all


def export_release(folder: Path, out: Path, file_format: str, split: str | None, given: dict[str, Any]) -> list[Path]:
    """Returns the paths written. `given` has settings of `evaluate`, which shape the prompt."""
    release = Release.open(folder)
    if out.resolve().is_relative_to(folder.resolve()):
        raise GistError("A published release is never changed. Export to a folder outside it.")
    if unused := [name for name in given if name not in _SETTINGS_OF.get(file_format, given)]:
        raise GistError(f"--format {file_format} does not use {flag_of(unused[0])}. Remove it, or use --format chat.")
    if file_format == "gistbench":
        return export(release, out, split=split or "all")
    split = split or ("train" if file_format == "chat" else "all")
    settings = validated(Settings, given | {"split": split}, origin="export")
    examples = Examples(folder, settings)
    if file_format == "blind":
        return write_blind_copy(release, out, split=split, prompt=examples.template)
    return [_write_chats(release, examples, settings, out if out.suffix == ".jsonl" else out / f"{split}.jsonl")]


def _write_chats(release: Release, examples: Examples, settings: Settings, path: Path) -> Path:
    """A line has `messages` and nothing else, as fine-tuning services demand."""
    system = []
    if settings.system:
        check_system_prompt(settings.system)
        system = [{"role": "system", "content": read_text(settings.system)}]
    lines = []
    for history_id in examples.cases:
        user = {"role": "user", "content": examples.prompt(history_id)}
        assistant = {"role": "assistant", "content": examples.right_reply(history_id)}
        lines.append(json.dumps({"messages": [*system, user, assistant]}) + "\n")
    write_text(path, "".join(lines))
    if settings.split in ("test", "all"):
        warn("This holds the test split's answers. A model that is trained on it cannot be scored on this release.")
    elif not release.manifest["settings"]["splits"].get("holdout_items"):
        warn(
            "The test split has the same items, so a model can raise its score by memorising their categories. "
            "To rule that out, build with splits.holdout_items = 0.4."
        )
    return path
