"""What the model said of each text, and where that is kept so that no text is paid for twice."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from gist_data.storage.cache import Cache
from gist_data.storage.files import read_versioned, write_json

VERDICTS_FORMAT = 1
# An answer is a category id, UNASSIGNED for "none", or one of these.
UNSURE = -1
UNREADABLE = -2


@dataclass(frozen=True)
class Verdict:
    """`second` is a second opinion from another batch, which a sample gets."""

    first: int
    second: int | None = None

    @property
    def is_checked(self) -> bool:
        return self.second is not None and UNREADABLE not in (self.first, self.second)

    @property
    def category_id(self) -> int:
        """The model's answer, or UNSURE where it contradicts itself."""
        return UNSURE if self.is_checked and self.first != self.second else self.first


def text_key(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24]


def write_verdicts(verdicts: Mapping[str, Verdict], model: str, path: Path) -> None:
    """Writes the verdicts by `text_key`. A release's record holds this file, for `taxonomy.keep`."""
    rows = {key: [verdict.first, verdict.second] for key, verdict in sorted(verdicts.items())}
    write_json(path, {"format_version": VERDICTS_FORMAT, "model": model, "verdicts": rows}, indent=None)


def author_of(path: Path) -> str:
    return read_versioned(path, newest=VERDICTS_FORMAT)["model"]


def read_verdicts(path: Path) -> dict[str, Verdict]:
    return {key: Verdict(*row) for key, row in read_versioned(path, newest=VERDICTS_FORMAT)["verdicts"].items()}


@dataclass(frozen=True)
class Memory:
    """Stores one model's answers to one question by text, since whole replies are useless once the batches shift."""

    cache: Cache
    question: str

    def recall(self, texts: Iterable[str]) -> dict[str, int]:
        by_key = {self._key(text): text for text in texts}
        return {by_key[key]: json.loads(value) for key, value in self.cache.get(list(by_key)).items()}

    def keep(self, answers: Mapping[str, int]) -> None:
        self.cache.put({self._key(text): json.dumps(answer).encode() for text, answer in answers.items()})

    def _key(self, text: str) -> str:
        return f"label {self.question} {text_key(text)}"
