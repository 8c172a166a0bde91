"""A build's items as a benchmark, on which real users can be scored as histories are."""

import dataclasses

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gist_data.config import Config
from gist_data.engine.shards import Workers
from gist_data.engine.warehouse import Warehouse
from gist_data.evaluation.data.benchmark import Benchmark, Case
from gist_data.evaluation.data.history import Catalogue, split_histories
from gist_data.text.embeddings import Embedder


@dataclasses.dataclass(frozen=True)
class LabelledLog:
    """A project's log, in a build whose items have their labels and pools."""

    config: Config
    warehouse: Warehouse
    workers: Workers
    shards: range
    embedder: Embedder


def scorable_items(warehouse: Warehouse, config: Config) -> NDArray:
    """Only a sure label can be scored against, and only the pool's items have hashtags."""
    table = "pool_items" if config.items.style == "hashtags" else "item_categories where is_sure"
    query = f"select item_key from (from {table}) semi join item_pools using (category_id) order by all"
    return warehouse.arrow(query)["item_key"].to_numpy()


class ItemBenchmarks:
    """Makes benchmarks over one catalogue, so that the judge is the same for all. Items get made-up ids."""

    def __init__(self, warehouse: Warehouse, config: Config, embedder: Embedder, item_keys: NDArray) -> None:
        self._keys = np.unique(item_keys)
        items = warehouse.frame(
            "select coalesce(object_text, item_text) as item_text, item_categories.category_id "
            "from items join item_categories using (item_key) left join pool_items using (item_key) "
            "semi join wanted using (item_key) order by item_key",
            wanted=pd.DataFrame({"item_key": self._keys}),
        )
        ids = [str(1_000_000 + position) for position in range(len(self._keys))]
        categories = warehouse.rows("select category_id, category_name, parent_name from categories")
        self._empty = Benchmark(
            title="",
            id="",
            catalogue=Catalogue(ids, items["item_text"].tolist(), embedder),
            item_categories=items["category_id"].to_numpy(),
            category_names={number: name for number, name, _ in categories},
            category_parents={number: parent for number, _, parent in categories},
            cases=[],
            rule=config.oracle,
            has_times=False,  # a real user's times are not sent to a model
        )

    def of(self, name: str, owners: NDArray, items: NDArray, signals: NDArray, cohorts: NDArray) -> Benchmark:
        """Makes a benchmark from arrays with one entry for each event.

        `owners` index `cohorts`, and are the histories' ids.
        """
        empty, no_times = self._empty, np.full(len(owners), np.datetime64("NaT", "s"))
        histories = split_histories(
            pd.Series(owners), np.searchsorted(self._keys, items), signals, no_times, empty.catalogue
        )
        cases = [Case(history, str(cohorts[int(owner)]), "test", frozenset()) for owner, history in histories.items()]
        return dataclasses.replace(empty, title=name, id=name, cases=cases).with_rule(empty.rule)
