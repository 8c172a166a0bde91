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

from gist_data.errors import GistError
from gist_data.evaluation.data.benchmark import Benchmark, Case
from gist_data.evaluation.results import Claim, Outcome, Run
from gist_data.evidence import SIGNALS
from gist_data.storage.files import digest, write_text

DETAILS_FORMAT = 1
COUNTS = "counts"
ITEMS = "items"  # the board's block that is written last
_HISTORIES_A_BLOCK = 100
_OPENING, _CLOSING = "receive(", ");\n"


def block_of(user_id: str, run: Run) -> int:
    return zlib.crc32(user_id.encode(errors="replace")) % (1 + run.board["histories"] // _HISTORIES_A_BLOCK)


def block_path(results: Path, folder: str, block: int | str) -> Path:
    return results / "details" / folder / f"{block}.js"


def write_events(results: Path, run: Run, benchmark: Benchmark, cases: Sequence[Case]) -> None:
    """Once a board. A history is its items' positions, its signals and its times in seconds."""
    if block_path(results, run.board_id, ITEMS).exists():
        return
    items = np.unique(np.concatenate([case.history.items for case in cases]))
    blocks: dict[int, dict[str, Any]] = defaultdict(dict)
    for history in (case.history for case in cases):
        seconds = history.times.astype("datetime64[s]")
        times = np.where(np.isnat(seconds), 0, seconds.astype(np.int64)) * benchmark.has_times
        columns = (np.searchsorted(items, history.items), history.signals, times)
        blocks[block_of(history.id, run)][history.id] = [column.tolist() for column in columns]
    for block, histories in blocks.items():
        _write(block_path(results, run.board_id, block), histories)
    catalogue, names = benchmark.catalogue, benchmark.category_names
    rows = [[catalogue.ids[n], catalogue.texts[n], names.get(benchmark.item_categories[n], "")] for n in items.tolist()]
    _write(block_path(results, run.board_id, ITEMS), rows)


def write_details(results: Path, run: Run) -> str:
    """Gives their folder, which is named for its contents, so that a crash never mixes two attempts."""
    blocks = _blocks(run)
    folder = f"{run.id}-{digest(blocks)[:8]}"
    for block, details in blocks.items():
        if not (path := block_path(results, folder, block)).exists():
            _write(path, details)
    return folder


def details_folder(results: Path, run: Run) -> str:
    """For a run that came without details, they are written from what its own file holds."""
    if run.details and (results / "details" / Path(run.details).name).is_dir():
        return Path(run.details).name
    return write_details(results, run)


def read_detail(results: Path, run: Run, user_id: str) -> dict[str, Any]:
    """With the history's events."""
    block = block_of(user_id, run)
    detail = _read(block_path(results, details_folder(results, run), block))[user_id]
    if block_path(results, run.board_id, ITEMS).exists():
        items = _read(block_path(results, run.board_id, ITEMS))
        events = zip(*_read(block_path(results, run.board_id, block))[user_id], strict=True)
        detail["events"] = [[*items[item], SIGNALS[signal], second] for item, signal, second in events]
    return detail


def block_json(path: Path) -> str:
    """Safe inside a page's script element."""
    return path.read_text(encoding="utf-8").removeprefix(_OPENING).removesuffix(_CLOSING).replace("<", "\\u003c")


def _blocks(run: Run) -> dict[int, dict[str, Any]]:
    events = {own.user_id: [[item, text, "", signal, 0] for item, signal, text in own.events] for own in run.examples}
    blocks: dict[int, dict[str, Any]] = defaultdict(dict)
    for outcome in run.outcomes:  # a history's first outcome is the one that is ranked
        detail = _detail(outcome, run.category_names) | {"events": events.get(outcome.user_id, [])}
        blocks[block_of(outcome.user_id, run)].setdefault(outcome.user_id, detail)
    return blocks


def _detail(outcome: Outcome, names: dict[int, str]) -> dict[str, Any]:
    found = {claim.category_id for claim in outcome.claims if claim.is_verified}
    return {
        "status": outcome.shown_status,
        "error": outcome.error,
        "oracle": [names.get(number, str(number)) for number in outcome.oracle],
        "missed": [names.get(number, str(number)) for number in outcome.oracle if number not in found],
        "claims": [_claim(claim, names) for claim in outcome.claims],
        "queries": outcome.queries,
        "scores": outcome.scores,
        "replies": outcome.raw_replies,
    }


def _claim(claim: Claim, names: dict[int, str]) -> dict[str, Any]:
    verdicts = (claim.missed or {}) | dict.fromkeys(claim.kept or (), COUNTS)
    return {
        "interest": claim.interest,
        "category": None if claim.category_id is None else names.get(claim.category_id),
        "verified": claim.is_verified,
        "reason": claim.reason,
        "specificity": claim.correct / claim.out_of if claim.out_of else None,
        "read_as": None if claim.read_as is None else names.get(claim.read_as, "no one category"),
        "citations": [[item, verdicts.get(item, "irrelevant_citations")] for item in claim.cited or ()],
    }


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
