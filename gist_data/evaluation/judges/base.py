"""What a judge is asked: which items or categories a name is about."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from numpy.typing import NDArray

from gist_data.errors import RequestFailedError
from gist_data.evaluation.data.benchmark import Benchmark
from gist_data.llm.chat import Chat

NO_SUBJECT, SEVERAL_SUBJECTS = "no_subject", "several_subjects"


@dataclass(frozen=True)
class Reading:
    """The two categories that fit a name best. UNASSIGNED stands where none does, or where they tie."""

    best: int
    second: int
    is_close: bool  # whether the name is about the best one at all


@dataclass(frozen=True)
class Acceptance:
    """The texts that are about one name."""

    positions: frozenset[int]
    flaw: str | None = None  # NO_SUBJECT or SEVERAL_SUBJECTS, and then it has no positions


@dataclass(frozen=True)
class Topics:
    """What a profile in prose says, as names."""

    likes: list[str]
    dislikes: list[str]


class Judge(Protocol):
    label: str  # part of the board, so runs under different judges are never ranked together
    concurrency: int
    chat: Chat | None  # where it has one, for its usage


class BlindJudge(Judge, Protocol):
    """Sees names and texts, and nothing else. Both methods raise RequestFailedError where no verdict came."""

    def accept(self, names: Sequence[str], texts: Sequence[str]) -> list[Acceptance]:
        """Says for each name which texts are about it."""

    def split(self, prose: str) -> Topics | None:
        """Returns what a profile says, or None if the text is no profile."""


class CatalogueJudge(Judge, Protocol):
    """Items are positions in the catalogue."""

    def prepare(self, names: Sequence[str]) -> None:
        """Hears the names ahead, to work on them together."""

    def relevant(self, name: str, items: NDArray) -> NDArray:
        """Says for each item whether it is about the name."""

    def pick(self, name: str, items: NDArray, count: int) -> NDArray:
        """Returns the `count` items that the name describes best."""

    def categorise(self, names: Sequence[str], categories: Mapping[int, str]) -> list[int]:
        """Returns each name's category id, or UNASSIGNED."""

    def read_names(self, names: Sequence[str], benchmark: Benchmark) -> Sequence[Reading | RequestFailedError]:
        """Returns the categories that fit each name best, or the failure to find out."""
