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
    """From `parts` and `source_category`. Only columns in which most items differ are looked at, so no genre is one."""
    found: set[str] = set()
    places = range(len(items["parts"][0])) if len(items) else ()
    for place in places:
        texts = pc.list_element(items["parts"], place)
        counted = texts.drop_null().value_counts()
        repeated = counted.filter(pc.greater(counted.field("counts"), 1))
        says_so = pc.match_substring_regex(counted.field("values"), f"^(?:{_SAYS_SO})$", ignore_case=True)
        found.update(counted.field("values").filter(says_so).to_pylist())
        counts = pd.Series(repeated.field("counts").to_pylist(), repeated.field("values").to_pylist(), dtype=int)
        many = counts[counts >= max(_FEWEST_ITEMS, _SHARE_OF_UNRELATED * len(items))]
        others = len(texts) - texts.null_count - many.sum()
        if len(counted) - len(many) < max(0.5 * others, 5 * len(many), 1):
            continue
        for text, count in many.items():
            categories = items["source_category"].filter(pc.equal(texts, text)).drop_null().to_pandas()
            if 2 * len(categories) < count:
                is_unrelated = place == 0 and count >= _SHARE_OF_ANY * len(items)  # after a title may come a tag
            else:
                is_unrelated = categories.value_counts(normalize=True).iloc[0] <= 0.5
            if is_unrelated:
                found.add(text)
    return sorted(text for text in found if re.search(r"\w", text))
