"""The items that histories may hold, and their weights."""

import datetime
from collections.abc import Callable, Sequence
from typing import Any

from gist_data.config import Config
from gist_data.engine.warehouse import Warehouse, statement
from gist_data.errors import GistError, suggest
from gist_data.storage.files import digest
from gist_data.storage.keys import Key
from gist_data.synthesis.statistics import Pool, Setting
from gist_data.synthesis.windows import NOMINAL_START, periods


def make_item_pools(
    warehouse: Warehouse,
    config: Config,
    *,
    key: Key,
    seed: str,
    excluded_categories: list[int],
    released_text: Callable[[list[str]], Sequence[str]],
) -> dict[str, Any]:
    """Makes `item_pools`, and `pool_items` with each item's released id and text."""
    pools = warehouse.frame(statement("synthesis/pool_candidates"), excluded_categories=excluded_categories)
    if pools["period"].nunique() < periods(config):
        raise GistError(
            "No item is left to draw from. Use a larger log, exclude fewer categories, or lower items.min_viewers."
        )
    warehouse.put("item_pools", pools[["period", "category_id", "item_key", "weight"]])

    items = pools.drop_duplicates("item_key").sort_values("item_key")
    smallest = 10 ** max(5, len(str(len(items))) + 1)  # ids of one width, so that none is part of another
    rng = key.rng("item ids", seed, digest(items["item_id"].tolist()))
    items["object_id"] = (smallest + rng.choice(9 * smallest, len(items), replace=False)).astype(str)
    items["object_text"] = released_text(items["item_text"].tolist())
    warehouse.put("pool_items", items[["item_key", "object_id", "object_text", "category_id", "domain"]])
    return {"items": len(items)}


def setting_of(warehouse: Warehouse, config: Config, start: datetime.date | None, period: int) -> Setting:
    rows = warehouse.frame("from item_pools where period = $period order by category_id, item_key", period=period)
    pool = Pool(*(rows[column].to_numpy() for column in ("category_id", "item_key", "weight")))
    return Setting(period, (start or NOMINAL_START) + datetime.timedelta(days=period * config.window.days), pool)


def excluded_category_ids(warehouse: Warehouse, config: Config) -> list[int]:
    """The categories that privacy.exclude_categories names, by id, by name or by an ancestor's name."""
    categories = warehouse.rows("select category_id, category_name, parent_name from categories")
    excluded = set()
    for wanted in config.privacy.exclude_categories:
        matches = {
            number
            for number, name, parent in categories
            if wanted.strip().casefold() in {str(number), name.casefold(), *parent.casefold().split(" > ")} - {""}
        }
        if not matches:
            raise GistError(
                f"privacy.exclude_categories names '{wanted}', which is no category of this build. "
                f"{suggest(wanted, [name for _, name, _ in categories])} `gist-data taxonomy` lists them."
            )
        excluded |= matches
    return sorted(excluded)
