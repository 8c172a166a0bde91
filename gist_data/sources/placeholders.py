"""Finds the titles that stand in for a missing one, such as "Deleted video": unrelated items share them."""

import re

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_KIND = r"(video|item|post|content|track|title|product|page|article|media|caption|description|name)"
_GONE = r"(deleted|removed|private|unavailable|not (available|found)|no longer available|untitled|unknown|missing)"
_SAYS_SO = rf"\W*((this )?{_KIND} (is |was |has been )?{_GONE}|{_GONE} {_KIND}|no {_KIND}( available)?|\[{_GONE})\W*"
_FEWEST_ITEMS = 5
_SHARE_OF_UNRELATED, _SHARE_OF_ANY = 0.002, 0.02  # of the catalogue, with categories to tell by and without


def placeholder_texts(items: pa.Table) -> list[str]:
    """Finds the placeholders in `parts`, by their words or because items of different categories share them."""
    found: set[str] = set()
    text_columns = len(items["parts"][0]) if len(items) else 0
    for place in range(text_columns):
        texts = pc.list_element(items["parts"], place)
        counted = texts.drop_null().value_counts()
        says_so = pc.match_substring_regex(counted.field("values"), f"^(?:{_SAYS_SO})$", ignore_case=True)
        found.update(counted.field("values").filter(says_so).to_pylist())
        for text, count in _widely_shared(texts, counted).items():
            categories = items["source_category"].filter(pc.equal(texts, text)).drop_null().to_pandas()
            if 2 * len(categories) < count:
                # Only the first column is surely a title. A later one may hold tags, which items do share.
                is_unrelated = place == 0 and count >= _SHARE_OF_ANY * len(items)
            else:
                is_unrelated = categories.value_counts(normalize=True).iloc[0] <= 0.5
            if is_unrelated:
                found.add(text)
    return sorted(text for text in found if re.search(r"\w", text))


def _widely_shared(texts: pa.ChunkedArray, counted: pa.StructArray) -> dict[str, int]:
    """Counts the texts that many items share, in a column where most items differ. So a genre is never one."""
    repeated = counted.filter(pc.greater(counted.field("counts"), 1))
    counts = pd.Series(repeated.field("counts").to_pylist(), repeated.field("values").to_pylist(), dtype=int)
    shared = counts[counts >= max(_FEWEST_ITEMS, _SHARE_OF_UNRELATED * len(texts))]
    other_items = len(texts) - texts.null_count - shared.sum()
    other_texts = len(counted) - len(shared)
    if other_texts < max(0.5 * other_items, 5 * len(shared), 1):
        return {}
    return shared.to_dict()
