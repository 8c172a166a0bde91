"""What a judge is asked: which items or categories a name is about."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from numpy.typing import NDArray

from gist_data.llm.chat import Chat


class Judge(Protocol):
    """Items are positions in the catalogue."""

    label: str
    concurrency: int
    chat: Chat | None  # where it has one, for its usage

    def prepare(self, names: Sequence[str]) -> None:
        """Hears the names ahead, to work on them together."""

    def relevant(self, name: str, items: NDArray) -> NDArray:
        """Whether each item is about the name."""

    def pick(self, name: str, items: NDArray, count: int) -> NDArray:
        """The `count` items that the name describes best."""

    def categorise(self, names: Sequence[str], categories: Mapping[int, str]) -> list[int]:
        """Each name's category id, or UNASSIGNED."""
