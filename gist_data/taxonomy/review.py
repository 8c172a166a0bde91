"""The most doubtful labels as CSV, for a team to correct and name in `taxonomy.overrides`."""

from gist_data.engine.warehouse import Warehouse, statement
from gist_data.storage.files import csv_text
from gist_data.taxonomy.overrides import REVIEW_FORMAT, TEXT_CHARACTERS

_MOST_UNSURE, _MOST_SURE = 200, 100


def review_csv(warehouse: Warehouse) -> str:
    """`category` holds what the build does now, so the file changes nothing until it is edited.

    The corrections that are in force come last, so that this file can take the place of theirs.
    """
    rows = warehouse.arrow(
        statement("taxonomy/review"), most_unsure=_MOST_UNSURE, most_sure=_MOST_SURE, characters=TEXT_CHARACTERS
    )
    return csv_text(
        (*rows.column_names, "format_version"), ([*row.values(), REVIEW_FORMAT] for row in rows.to_pylist())
    )
