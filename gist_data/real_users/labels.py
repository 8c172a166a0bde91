"""Gives the items that real users watched a release's categories. It asks no model, and makes no fit to charge for.

A release holds only common items, and the build that labelled the others may be long gone. So they are labelled
again, as a next release that keeps these categories would label them.
"""

from pathlib import Path

import pandas as pd
from numpy.typing import NDArray

from gist_data.config import Config
from gist_data.display.progress import holding_messages
from gist_data.engine.warehouse import Warehouse, scratch_database
from gist_data.evaluation.data.benchmark import Benchmark
from gist_data.evidence import UNASSIGNED
from gist_data.taxonomy.excluded import exclude_items
from gist_data.taxonomy.llm.verdicts import read_verdicts, text_key
from gist_data.taxonomy.overrides import read_overrides
from gist_data.taxonomy.tables import VERDICTS_FILE, make_labels
from gist_data.text.spread import SpreadEmbedder


def label_items(
    warehouse: Warehouse,
    config: Config,
    embedder: SpreadEmbedder,
    item_keys: NDArray,
    *,
    release: Benchmark,
    record: Path,
    scratch: Path,
) -> pd.DataFrame:
    """Returns `category_id` and `is_excluded` by item key. An item with no sure label is UNASSIGNED."""
    sure_share = release.labels and release.labels.sure_share
    counts = warehouse.frame(
        """
        with most_watched as (
            select item_key, sum(viewers)::double as weight from item_viewers group by item_key
            order by weight desc, item_key limit $common
        )
        select item_key, coalesce(weight, 0) as weight, weight is not null as is_common
        from most_watched full join wanted using (item_key)
        """,
        common=round(len(release.catalogue.ids) / (sure_share or 1)),
        wanted=pd.DataFrame({"item_key": item_keys}),
    )
    overrides = read_overrides(config.taxonomy.overrides) if config.taxonomy.overrides else []
    with scratch_database(config.engine, within=scratch) as (database, folder):
        database.put("items", warehouse.arrow("from items"))
        database.put("item_counts", counts)
        embedder.prepare(database.frame("from items semi join item_counts using (item_key)")["item_text"].tolist())
        with holding_messages():  # they are about building a release
            make_labels(database, config, embedder, kept=record, overrides=overrides, chat=None, folder=folder)
            database.rows("update item_counts set is_common = true")  # so that a rare item is excluded too
            exclude_items(database, config, embedder)
        items = database.frame(
            "select item_key, item_text, category_id, is_sure, item_key in (select item_key from corrections) as "
            "is_corrected, item_key in (select item_key from excluded_items) as is_excluded "
            "from item_categories join items using (item_key)"
        ).set_index("item_key")
    return pd.DataFrame(
        {"category_id": _sure_labels(items, config, release, record), "is_excluded": items["is_excluded"]}
    )


def _sure_labels(items: pd.DataFrame, config: Config, release: Benchmark, record: Path) -> pd.Series:
    labels = items["category_id"].where(items["is_sure"], UNASSIGNED)
    if (record / VERDICTS_FILE).exists():  # an LLM labelled the items, so only those that it read can be sure
        verdicts = {key: verdict.category_id for key, verdict in read_verdicts(record / VERDICTS_FILE).items()}
        read = items["item_text"].map(text_key).map(verdicts)
        if config.items.category:
            read = read.where(read == items["category_id"])
        labels = labels.where(items["is_corrected"], read)
    released = pd.Series(release.item_categories).groupby(pd.Series(release.catalogue.texts))
    labels = items["item_text"].map(released.first()[released.nunique() == 1]).fillna(labels)
    return labels.where(labels.isin(release.item_categories), UNASSIGNED).astype("int64")
