"""Every history's events, and every run's replies and citations, in blocks that a page can load one at a time.

A block is JSON inside a call, since a page that was opened from disk may load scripts but not read files.
"""

import json
import zlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from gist_data.errors import GistError
from gist_data.evaluation.data.benchmark import Benchmark, Case
from gist_data.evaluation.results import Run, RunHeader
from gist_data.evidence import SIGNALS
from gist_data.storage.files import digest, write_text

DETAILS_FORMAT = 1
ITEMS = "items"  # the board's block that is written last
_HISTORIES_A_BLOCK = 100
_OPENING, _CLOSING = "receive(", ");\n"


class ClaimDetail(BaseModel):
    interest: str
    category: str | None
    verified: bool
    reason: str | None
    specificity: float | None
    read_as: str | None
    citations: list[tuple[str, str]]  # item id and verdict
    cut_from: str | None = None  # the name as it was written, where it was cut
    decoys: tuple[int, int] | None = None  # how many the judge accepted, and out of how many
    shared: list[str] = Field(default_factory=list)  # the items that other interests cite too


class Detail(BaseModel):
    """One history in one run. A task fills what it has, through `Outcome.findings`, and may add further fields."""

    model_config = ConfigDict(extra="allow")

    status: str
    error: str | None
    oracle: list[str] = Field(default_factory=list)
    missed: list[str] = Field(default_factory=list)
    claims: list[ClaimDetail] = Field(default_factory=list)
    dislikes: list[ClaimDetail] = Field(default_factory=list)
    queries: list[str] = Field(default_factory=list)
    scores: dict[str, float]
    replies: list[str]
    events: list[tuple[str, str, str, str, int]]  # item id, text, category, signal, and Unix seconds or 0


def block_of(user_id: str, run: RunHeader) -> int:
    return zlib.crc32(user_id.encode(errors="replace")) % (1 + run.board["histories"] // _HISTORIES_A_BLOCK)


def block_path(results: Path, folder: str, block: int | str) -> Path:
    return results / "details" / folder / f"{block}.js"


def write_events(results: Path, run: Run, benchmark: Benchmark, cases: Sequence[Case]) -> None:
    """Writes a board's histories, unless they are there.

    Each is stored as its items' positions, its signals and its times in seconds.
    """
    if block_path(results, run.board_id, ITEMS).exists():
        return
    items = np.unique(np.concatenate([case.history.items for case in cases]))
    blocks: dict[int, dict[str, Any]] = defaultdict(dict)
    for history in (case.history for case in cases):
        times = history.seconds * benchmark.has_times
        columns = (np.searchsorted(items, history.items), history.signals, times)
        blocks[block_of(history.id, run)][history.id] = [column.tolist() for column in columns]
    for block, histories in blocks.items():
        _write(block_path(results, run.board_id, block), histories)
    catalogue = benchmark.catalogue
    rows = [
        [catalogue.ids[item], catalogue.texts[item], benchmark.category_names.get(benchmark.item_categories[item], "")]
        for item in items.tolist()
    ]
    _write(block_path(results, run.board_id, ITEMS), rows)


def write_details(results: Path, run: Run) -> str:
    """Writes a run's details and returns their folder's name.

    The folder is named for its contents, so that a crash never mixes two attempts.
    """
    blocks = _blocks(run)
    folder = f"{run.id}-{digest(blocks)[:8]}"
    for block, details in blocks.items():
        if not (path := block_path(results, folder, block)).exists():
            _write(path, details)
    return folder


def own_details(results: Path, run: RunHeader) -> str | None:
    """Returns the folder of details that came with the run. Without it, `write_details` makes one from the outcomes."""
    if run.details and (results / "details" / Path(run.details).name).is_dir():
        return Path(run.details).name
    return None


def read_detail(results: Path, run: Run, user_id: str) -> Detail:
    """Returns one history's details, with the events from its board where that has them."""
    block = block_of(user_id, run)
    folder = own_details(results, run) or write_details(results, run)
    fields = _read(block_path(results, folder, block))[user_id]
    if block_path(results, run.board_id, ITEMS).exists():
        items = _read(block_path(results, run.board_id, ITEMS))
        columns = _read(block_path(results, run.board_id, block))[user_id]
        fields["events"] = [
            [*items[item], SIGNALS[signal], second] for item, signal, second in zip(*columns, strict=True)
        ]
    return Detail.model_validate(fields)


def block_json(path: Path) -> str:
    """Returns a block's JSON, escaped so that it is safe inside a page's script element."""
    return path.read_text(encoding="utf-8").removeprefix(_OPENING).removesuffix(_CLOSING).replace("<", "\\u003c")


def _blocks(run: Run) -> dict[int, dict[str, Any]]:
    example_events = {
        example.user_id: [(item, text, "", signal, 0) for item, signal, text in example.events]
        for example in run.examples
    }
    blocks: dict[int, dict[str, Any]] = defaultdict(dict)
    for outcome in run.outcomes:
        block = blocks[block_of(outcome.user_id, run)]
        if outcome.user_id in block:
            continue  # a history's first outcome is the one that is ranked
        detail = Detail(
            status=outcome.shown_status,
            error=outcome.error,
            scores=outcome.scores,
            replies=outcome.raw_replies,
            events=example_events.get(outcome.user_id, []),
            **outcome.findings(run.category_names),
        )
        block[outcome.user_id] = detail.model_dump()
    return blocks


def _write(path: Path, content: Any) -> None:
    document = json.dumps({"format_version": DETAILS_FORMAT, "content": content}, separators=(",", ":"))
    write_text(path, _OPENING + document + _CLOSING)


def _read(path: Path) -> Any:
    try:
        document = json.loads(block_json(path))
    except (ValueError, FileNotFoundError):
        raise GistError(f"{path} is damaged or missing. Delete its folder and evaluate again.") from None
    if document["format_version"] > DETAILS_FORMAT:
        raise GistError(f"{path} was written by a newer gist-data. Upgrade gist-data.")
    return document["content"]
