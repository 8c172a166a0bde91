"""Checks the placeholders in a user's prompt, since one that is mistyped would be sent as it is."""

import re
from difflib import SequenceMatcher
from pathlib import Path

from gist_data.errors import GistError
from gist_data.storage.files import read_text

_PLACEHOLDERS = ("history", "rule")
_IN_BRACES = re.compile(r"\$?\{\{\s*([\w -]+?)\s*\}\}|\$?\{\s*([\w -]+?)\s*\}")


def read_prompt(path: Path) -> str:
    return checked_prompt(read_text(path), str(path))


def checked_prompt(text: str, origin: str) -> str:
    for written, meant in _placeholders_in(text):
        if written != f"{{{meant}}}":
            raise GistError(f"{origin} has {written}, which would be sent as it is. Did you mean {{{meant}}}?")
    if "{history}" not in text:
        raise GistError(f"{origin} needs {{history}} where the events go. {{rule}} is optional.")
    return text


def check_system_prompt(path: Path) -> None:
    for written, _ in _placeholders_in(read_text(path)):
        raise GistError(f"{path} has {written}, but a system prompt is sent as it is. Move that to --prompt.")


def _placeholders_in(text: str) -> list[tuple[str, str]]:
    """Returns each placeholder as it is written, with the name that it is close to.

    Other braces, such as JSON's, are left alone.
    """
    found = []
    for braces in _IN_BRACES.finditer(text):
        words = re.findall(r"[a-z]+", (braces[1] or braces[2]).lower())
        if close := [name for name in _PLACEHOLDERS for word in words if _is_close(word, name)]:
            found.append((braces[0], close[0]))
    return found


def _is_close(word: str, name: str) -> bool:
    """Says whether the word looks like the name, also with its letters swapped or with another ending."""
    return SequenceMatcher(None, word, name).ratio() >= 0.8 or sorted(word) == sorted(name) or word[:6] == name[:6]
