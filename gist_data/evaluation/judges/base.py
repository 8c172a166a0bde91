"""What a judge is asked: which items or categories a name is about."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from numpy.typing import NDArray

from gist_data.errors import RequestFailedError
from gist_data.evaluation.data.benchmark import Benchmark
from gist_data.llm.chat import Chat


@dataclass(frozen=True)
class Reading:
    """The two categories that fit a name best. UNASSIGNED stands where none does, or where they tie."""

    best: int
    second: int
    is_close: bool  # whether the name is about the best one at all


class Judge(Protocol):
    """Items are positions in the catalogue."""

    label: str
    concurrency: int
    chat: Chat | None  # where it has one, for its usage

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
