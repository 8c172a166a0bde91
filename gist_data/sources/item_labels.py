"""Tidies the labels of a catalogue, so that each item has one name or none: no list, and no word for "no category"."""

import re
from collections import defaultdict
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from gist_data.config import MAX_CATEGORIES
from gist_data.errors import GistError
from gist_data.sources.locate import named

_A_LABEL = r"(\w*[ck]at[eé]g[oó]r\w*|class(e|é|ée|ified|ificad[oa]|ificato)?|genres?|g[eé]nero|topic|thema|label\w*)"
_WITHOUT = (
    r"(no|not|non|un|without|missing|sin|sem|sans|senza|ohne|keine?|nicht|geen|niet|zonder|on|utan|uten|ingen|o|u|"
    r"bez|brak|tanpa)"
)
_NO_LABEL = re.compile(
    rf"{_WITHOUT} ?{_A_LABEL}( listed)?|n ?a|none|null|nan|nil|tbd|tbc|todo|default|empty|blank|missing|pending|"
    r"unknown|untagged|"
    r"(un|not )(assigned|sorted|specified|defined|set|listed|filed|available|applicable|mapped)|to be \w+ed|"
    r"kategorisiz|unbekannt|inconnue?|desconocid[oa]|desconhecid[oa]|sconosciut[oa]|onbekend|okänd|tuntematon|"
    r"без (категории|рубрики|жанра)|неизвестно|[未无無不]分[类類]|未知|未設定|不明|默认(分类)?|미분류|غير مصنف"
)
_THE_REST = re.compile(
    r"others?|misc|miscellaneous|general|various|everything else|sonstiges?|andere|allgemein|autres?|divers|otr[oa]s?|"
    r"varios|outr[oa]s?|geral|altr[oi]|overige?|övrigt|muut?|inne|diğer|lainnya|другое|прочее|разное|其[他它]|その他|기타"
)
MOST_SPELLINGS = 100_000  # before lists are cut to their first entries
_SEPARATORS = ("|", ";", ",", "、", "，", "+", "/")
_LIST_MARKS = re.compile(r"""^\W+|["'\]}]+$|["'](?=,)|(?<=,) ?["']""")
_WRITTEN_AS_A_LIST = re.compile(r"\[.*\]|\{.*\}")


def tidy_labels(items: pa.Table) -> tuple[pa.Table, list[str]]:
    """Tidies `source_category` and `source_parent`, and also returns notes on what was changed."""
    labels = items.select(["source_category", "source_parent"]).to_pandas()
    lists, blanks = set[str](), set[str]()
    for column in ("source_parent", "source_category"):
        labels[column] = labels[column].astype("string").str.normalize("NFC")
        firsts = _first_entries(labels[column].dropna().unique().tolist())
        values = labels[column].map(firsts).astype("string").fillna(labels[column])
        distinct = values.dropna().unique().tolist()
        is_blank = values.isin([value for value in distinct if _says(_NO_LABEL, value) or not _words(value)])
        if column == "source_category":  # "Other" under "Tennis" is a subject, but not under "Other" or on its own
            parents = labels["source_parent"]
            rest = [value for value in {*distinct, *parents.dropna().unique()} if _says(_THE_REST, value)]
            is_blank |= values.isin(rest) & (parents.isna() | parents.isin(rest))
        labels[column] = values.mask(is_blank)
        lists |= firsts.keys()
        blanks |= set(values[is_blank])
        items = items.set_column(items.column_names.index(column), column, pa.array(labels[column], pa.string()))
    require_few_labels(items["source_category"], most=MAX_CATEGORIES)
    notes = [f"These labels are read as blanks: {named(sorted(blanks))}."] if blanks else []
    if lists:
        notes.append(f"Some labels are lists, such as {min(lists)[:80]!r}. The first entry of each is its label.")
    return items, notes


def require_few_labels(categories: pa.ChunkedArray, *, most: int) -> None:
    count = pc.count_distinct(pc.utf8_lower(categories)).as_py()
    if count > most:
        raise GistError(
            f"items.category has {count:,} values, past the limit of {MAX_CATEGORIES:,}. Use a coarser column."
        )


def _words(value: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", value.casefold()))


def _says(pattern: re.Pattern[str], value: str) -> bool:
    return bool(pattern.fullmatch(_words(value)))


def _first_entries(values: list[str]) -> dict[str, str]:
    """Maps each of the values that is a list to its first entry."""
    unwrapped = {
        value: _LIST_MARKS.sub("", value) if _WRITTEN_AS_A_LIST.fullmatch(value) else value for value in values
    }
    firsts = dict(unwrapped)
    for separator in _SEPARATORS:
        split = {value: list(filter(None, map(str.strip, text.split(separator)))) for value, text in firsts.items()}
        has_brackets = separator == "," and any(text != value for value, text in unwrapped.items())
        if has_brackets or _are_lists(split.values(), may_be_paths=separator == "/"):
            firsts |= {value: parts[0] for value, parts in split.items() if parts}
    return {value: first for value, first in firsts.items() if first != value}


def _are_lists(values: Collection[list[str]], *, may_be_paths: bool) -> bool:
    """Whether the split values are lists.

    The entries of lists recur, alone or beside others. The parts of a name such as "Food, Drink" do not.
    """
    alone = {parts[0].casefold() for parts in values if len(parts) == 1}
    several = [[part.casefold() for part in parts] for parts in values if len(parts) > 1]
    firsts = {parts[0] for parts in several}
    if may_be_paths:
        return 2 * sum(parts[-1] in alone for parts in several) > len(several)
    comes_after = defaultdict(set)
    for parts in several:
        comes_after[parts[-1]].add(parts[0])
    recurring = sum(
        not alone.isdisjoint(parts) or parts[-1] in firsts or len(comes_after[parts[-1]]) > 1 for parts in several
    )
    return 2 * recurring > len(several)
