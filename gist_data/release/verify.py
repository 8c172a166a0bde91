"""A release's checksums. Light on imports, so that verifying is quick."""

import re
from dataclasses import dataclass
from pathlib import Path

from gist_data.errors import GistError
from gist_data.storage.files import digest, file_digest

CHECKSUMS = "SHA256SUMS"
_OF_A_CLONE = re.compile(r"\.gitattributes|\.git/.*|\.cache/huggingface/.*")  # what the Hub and its clients add


@dataclass(frozen=True)
class Verification:
    files: int
    changed: list[str]
    missing: list[str]
    extra: list[str]

    @property
    def problems(self) -> list[str]:
        return [f"{kind}: {name}" for kind in ("changed", "missing", "extra") for name in getattr(self, kind)]


def checksums(folder: Path) -> dict[str, str]:
    paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    names = sorted(name for name in paths if name != CHECKSUMS and not _OF_A_CLONE.fullmatch(name))
    return {name: file_digest(paths[name]) for name in names}


def write_checksums(folder: Path) -> dict[str, str]:
    sums = checksums(folder)
    (folder / CHECKSUMS).write_text("".join(f"{value}  {name}\n" for name, value in sums.items()), encoding="utf-8")
    return sums


def stated_checksums(folder: Path) -> dict[str, str]:
    text = (folder / CHECKSUMS).read_text(encoding="utf-8", errors="replace")
    return {name: value for value, name in re.findall(r"^([0-9a-f]{64}) [ *](.+)$", text, re.M)}


def content_id(sums: dict[str, str]) -> str:
    """The same for releases with the same histories and labels, whatever their version, card or report."""
    return digest({name: value for name, value in sums.items() if name.endswith(".parquet")})[:16]


def verify(folder: Path) -> Verification:
    if not (folder / CHECKSUMS).is_file():
        if (folder / "manifest.json").is_file():
            return Verification(0, [], [CHECKSUMS], [])
        raise GistError(f"{folder} is not a release: it has no {CHECKSUMS}. Name a folder like releases/NAME/1.0.0.")
    stated, found = stated_checksums(folder), checksums(folder)
    return Verification(
        files=len(stated),
        changed=[name for name in stated if found.get(name, stated[name]) != stated[name]],
        missing=[name for name in stated if name not in found],
        extra=[name for name in found if name not in stated],
    )
