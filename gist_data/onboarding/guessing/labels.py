"""Finds the columns of a catalogue that look like a team's own categories, and like their parents."""

import re
from collections.abc import Sequence

import pandas as pd

from gist_data.sources.delimited import fold
from gist_data.sources.tables import VIEW, Table
from gist_data.sources.values import is_number

_KINDS = "category|categories|topic|genres?|subject|section|vertical|department|theme|area|class|parent"
_NAMES = rf".*({_KINDS})(name|label|l?\d)?"
_SAMPLED_ITEMS = 50_000
_FEWEST_VALUES, _MOST_VALUES, _ITEMS_A_VALUE = 3, 500, 5
_FILLED_SHARE = 0.3  # of the items, which must have a label
_LIST_SHARE = 0.25  # of the labels, which may look like lists
_ONE_PARENT_SHARE = 0.95  # of the items, which must lie under their category's commonest parent


def find_label_columns(table: Table, item: str, *, fillers: Sequence[str]) -> dict[str, str]:
    """`category` is the finest column that gives most items one word or phrase, and `parent` one that groups it."""
    named = [
        column
        for column in table.columns
        if column != item and re.fullmatch(_NAMES, re.sub(r":.*|\W", "", fold(column)))
    ]
    if not named:
        return {}
    cells = ", ".join(f"min({table.text(column)})" for column in named)
    rows = table.database.rows(
        f"select {cells} from (from {VIEW} where not {table.is_blank()} limit {_SAMPLED_ITEMS}) "
        f"group by {table.id(item)}"
    )
    values = pd.DataFrame(rows, columns=named, dtype="string").apply(lambda column: column.str.casefold())
    values = values.mask(values.isin([filler.casefold() for filler in fillers]))
    candidates = [column for column in named if _holds_labels(values[column])]
    candidates.sort(key=lambda column: -values[column].nunique())
    if not candidates:
        return {}
    most_filled = max(values[column].count() for column in candidates)
    category = next(column for column in candidates if 2 * values[column].count() > most_filled)
    parent = next((column for column in candidates if _groups(values[column], values[category])), None)
    if parent:
        return {"category": category, "parent": parent}
    return {"category": category}


def _holds_labels(values: pd.Series) -> bool:
    """Whether the values could be labels. Numbers would make poor names, and a list is no single label."""
    filled = values.dropna()
    return (
        len(filled) >= _FILLED_SHARE * len(values)
        and _FEWEST_VALUES <= filled.nunique() <= min(_MOST_VALUES, len(filled) / _ITEMS_A_VALUE)
        and not any(map(is_number, filled.mode()))
        and filled.str.contains(r"[|;,\[{]").mean() < _LIST_SHARE
    )


def _groups(parents: pd.Series, categories: pd.Series) -> bool:
    pairs = pd.crosstab(categories, parents)
    return pairs.shape[1] < len(pairs) and pairs.max(axis=1).sum() >= _ONE_PARENT_SHARE * pairs.sum().sum()
