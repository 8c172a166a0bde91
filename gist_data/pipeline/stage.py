"""What a stage of a build is, and what it is given."""

import datetime
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gist_data.config import Config
from gist_data.engine.shards import Workers
from gist_data.engine.warehouse import Warehouse
from gist_data.pipeline.models import Models
from gist_data.pipeline.protection.base import Protection
from gist_data.pipeline.real_data import RealData
from gist_data.pipeline.store import Summary
from gist_data.project.raw_files import RawInputs
from gist_data.storage.keys import Key


@dataclass(frozen=True, kw_only=True)
class StageInputs:
    """All that a stage may use. It cannot start another stage, or see one that it does not declare."""

    config: Config  # only the settings that it and its upstream stages declare
    summaries: Mapping[str, Summary]  # of its upstream stages
    warehouse: Warehouse  # their tables, and the place for its own
    folder: Path  # for its files
    raw_inputs: RawInputs
    real_data: RealData
    key: Key
    protection: Protection
    workers: Workers
    models: Models
    kept_record: Path | None  # the folder of the version whose taxonomy is kept
    earlier_records: Callable[[], dict[str, Path]]  # the folders of earlier releases, by title
    send_real_histories: bool

    @property
    def shards(self) -> range:
        return range(self.summaries["events"]["shards"])

    @property
    def window_start(self) -> datetime.date | None:
        return window_start_of(self.summaries["calendar"])


@dataclass(frozen=True, kw_only=True)
class Stage:
    """A stage runs again when its code, settings, raw files or upstream stages change, or the key does.

    Its code is the module of `compute`, with all that this imports.
    """

    name: str  # also that of its module, and of its asset in Dagster
    group: str
    description: str
    compute: Callable[[StageInputs], Summary | None]

    upstream: tuple[str, ...] = ()  # every stage whose tables, files or summary it reads
    settings: tuple[str, ...] = ()  # dotted names. It also sees those of its upstream stages.
    raw_files: Callable[[Config], tuple[str, ...]] = lambda config: ()  # names in RAW_FILES
    also_depends_on: Callable[[StageInputs], Any] | None = None
    also_reads: tuple[str, ...] = ()  # settings that count only as far as `also_depends_on` gives them

    tables: tuple[str, ...] = ()  # Dagster shows the first
    files: Callable[[StageInputs, Summary], list[str]] | None = None  # if one is missing, the stage runs again
    lineage: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # "stage.column", by column
    row_count_name: str = ""  # in its summary. With `columns`, it describes rows that lie outside the warehouse.
    columns: Mapping[str, str] = field(default_factory=dict)

    is_used: Callable[[Config], bool] = lambda config: True  # if not, it only makes empty tables, and says nothing
    is_all_in_its_summary: bool = False  # then later stages depend on what it found, and not on how
    result_name: str = ""  # in its summary. Later stages depend on that, in place of what `also_depends_on` gives.
    is_a_fit: bool = False  # then a guarantee's ledger is asked for it in every build
    asks_an_llm: Callable[[Config], bool] = lambda config: False

    def may_run_ahead(self, config: Config) -> bool:
        """A stage that spends privacy budget or money waits until the checks before it have passed."""
        return not (self.is_a_fit or self.asks_an_llm(config))


def copied_from(stage: str, *columns: str) -> dict[str, tuple[str, ...]]:
    """The lineage of columns that keep their name."""
    return {column: (f"{stage}.{column}",) for column in columns}


def window_start_of(calendar: Summary) -> datetime.date | None:
    return datetime.date.fromisoformat(calendar["start"]) if calendar["start"] else None
