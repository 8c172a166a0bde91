"""What a stage of a build is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from gist_data.config import Config, Endpoint
from gist_data.llm.target import Target

if TYPE_CHECKING:
    from gist_data.pipeline.build import Build

Facts = dict[str, Any]  # what a stage found, as JSON: totals and verdicts, never a row or a user


@dataclass(frozen=True, kw_only=True)
class Stage:
    """Named for the first of its `tables`, if any. Its code is the module of `compute`, with all that it imports."""

    name: str
    asset: str  # its name in Dagster and in messages
    group: str
    description: str
    compute: Callable[["Build"], Facts | None]
    upstream: tuple[str, ...] = ()  # every stage whose tables, files or facts it reads
    raw_files: Callable[[Config], tuple[str, ...]] = lambda config: ()  # of RAW_FILES
    settings: Callable[["Build"], Any] | None = None  # all else that its result depends on, besides the key
    tables: tuple[str, ...] = ()
    files: Callable[["Build", Facts], list[str]] | None = None  # that it writes; without one it is computed again
    lineage: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # "stage.column", by column
    row_count_fact: str = ""  # with `columns`, describes rows that are kept outside the warehouse
    columns: Mapping[str, str] = field(default_factory=dict)
    is_optional: bool = False  # with no settings it does nothing, and says nothing
    is_all_in_its_facts: bool = False  # then later stages depend on what it found, and not on how
    is_a_fit: bool = False  # then a guarantee is asked for it in every build


def copied_from(stage: str, *columns: str) -> dict[str, tuple[str, ...]]:
    """The lineage of columns that keep their name."""
    return {column: (f"{stage}.{column}",) for column in columns}


def model_of(endpoint: Endpoint | None) -> Any:
    """The part of an endpoint that can change a result."""
    if endpoint is None:
        return None
    target = Target(endpoint)
    return endpoint.model, target.public_url, endpoint.max_tokens, target.additions
