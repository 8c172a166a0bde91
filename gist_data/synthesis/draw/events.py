"""Turns histories' categories and signals into events, with items and times."""

import datetime
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gist_data.evidence import SIGNALS
from gist_data.synthesis.draw.items import draw_items
from gist_data.synthesis.draw.times import draw_seconds
from gist_data.synthesis.statistics import DAY, Pool, Rhythm, Setting

TWIN_HISTORIES = 400


@dataclass(frozen=True)
class Drawn:
    histories: pa.Table
    events: pa.Table
    twin_events: pa.Table
    canary: str


def history_ids(count: int) -> pa.Array:
    width = max(4, len(str(count)))
    return pa.array([f"h{number:0{width}}" for number in range(1, count + 1)])


def events_of(
    cells: list[NDArray],
    ids: pa.Array,
    category_ids: NDArray,
    setting: Setting,
    *,
    rhythm: Rhythm | None,
    repeat_share: float,
    rng: np.random.Generator,
) -> pa.Table:
    """`cells` has an array for each history, with category * signals + signal for each of its events."""
    lengths = np.array(list(map(len, cells)))
    category, signal = np.divmod(np.concatenate(cells), len(SIGNALS))
    categories = _with_a_pool(category_ids[category], setting.pool, rng)
    history = np.repeat(np.arange(len(lengths)), lengths)
    seconds = draw_seconds(rhythm, lengths, rng)
    return pa.table(
        {
            "history_id": ids.take(history),
            "period": np.full(len(history), setting.period, dtype=np.int8),
            "item_key": draw_items(history, categories, setting.pool, repeat_share, rng),
            "signal": signal.astype(np.int8),
            "second": DAY * (setting.first_day - datetime.date(1970, 1, 1)).days + seconds,
        }
    )


def _with_a_pool(categories: NDArray, pool: Pool, rng: np.random.Generator) -> NDArray:
    """A history with no profile to follow spreads evenly, also over categories whose pool is in the other window."""
    has_pool = np.isin(categories, np.unique(pool.category_ids))
    categories[~has_pool] = rng.choice(pool.category_ids, np.count_nonzero(~has_pool))
    return categories
