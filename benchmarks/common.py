"""What the benchmarks share."""

import argparse
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("GIST_DATA_SHARED", ROOT.parent / "shared")) / "data"


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--folder", type=Path, default=ROOT / ".benchmarks", help="where inputs and builds are kept")
    return arguments


def benchmark_key(number: int) -> str:
    """Returns a fixed value for GIST_DATA_KEY, padded to the length that a key must have."""
    return f"benchmark key {number}".ljust(32, ".")


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Prints a Markdown table, to paste into the docs."""
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        cells = [f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row]
        print(f"| {' | '.join(cells)} |")
    print(flush=True)
