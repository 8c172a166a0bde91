"""Tidies the labels of a catalogue, so that each item has one name or none: no list, and no word for "no category"."""

import json
import re
from collections import defaultdict
from collections.abc import Collection

import numpy as np
import pandas as pd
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
    r"unknown|untagged|outliers?|unclustered|catch ?all|"
    r"(un|not )(assigned|sorted|specified|defined|set|listed|filed|available|applicable|mapped)|to be \w+ed|"
    r"kategorisiz|unbekannt|inconnue?|desconocid[oa]|desconhecid[oa]|sconosciut[oa]|onbekend|okänd|tuntematon|"
    r"без (категории|рубрики|жанра)|неизвестно|[未无無不]分[类類]|未知|未設定|不明|默认(分类)?|미분류|غير مصنف"
)
_THE_REST = re.compile(
    r"others?|misc|miscellaneous|general|various|everything else|sonstiges?|andere|allgemein|autres?|divers|otr[oa]s?|"
    r"varios|outr[oa]s?|geral|altr[oi]|overige?|övrigt|muut?|inne|diğer|lainnya|другое|прочее|разное|其[他它]|その他|기타"
)
_OUTLIER_TOPIC = re.compile(r"(?i)((topic|cluster)[ _:#]*)?-1(\.0|_.*)?")  # as BERTopic and HDBSCAN write it
MOST_SPELLINGS = 100_000  # before lists are split
_SEPARATORS = (";", ",", "、", "，", "+", "/")
_LIST_ENTRY = re.compile(r""""([^"]*)"|u?'([^']*)'|([^\s,\[\]{}][^,\[\]{}]*)""")
_ESCAPE = re.compile(r"\\u[0-9a-cA-CeEfF][0-9a-fA-F]{3}")  # as JSON writes an accent
_WRITTEN_AS_A_LIST = re.compile(r"\[.*\]|\{.*\}")


def tidy_labels(items: pa.Table) -> tuple[pa.Table, list[str]]:
    """Tidies `source_category` and `source_parent`, and also returns notes on what was changed.

    An item with several labels has them in `listed_categories`. Its category is blank unless it is in no doubt.
    """
    stated = _stated_labels(items)
    entries_of = _entries(stated["category"].dropna().unique().tolist())
    parents_of = _entries(stated["parent"].dropna().unique().tolist())
    only_parents = {value: _only_name(names) for value, names in parents_of.items()}
    stated["parent"] = pd.array(list(map(only_parents.get, stated["parent"].tolist())), "string")
    stated["name"] = pd.Series(map(entries_of.get, stated["category"].tolist()), dtype=object)
    entries = stated.explode("name").dropna(subset="name").reset_index(drop=True)
    pairs = list(zip(entries["name"].tolist(), entries["parent"].fillna("").tolist(), strict=True))
    blank_pairs = {pair for pair in set(pairs) if names_no_subject(*pair)}
    entries = entries.loc[[pair not in blank_pairs for pair in pairs]]
    entries = entries.assign(folded=entries["name"].astype("string").str.casefold()).drop_duplicates(["row", "folded"])

    rows = pd.RangeIndex(len(items))
    chosen = _beyond_doubt(entries).set_index("row").reindex(rows)
    parents = chosen["parent"].where(chosen["name"].notna(), stated["parent"].iloc[: len(items)])
    listed = entries[entries.duplicated("row", keep=False)].groupby("row")["name"].agg(list).to_dict()
    items = items.drop_columns(["source_category", "source_parent", "other_labels"])
    items = items.append_column("source_category", pa.array(chosen["name"].astype("string"), pa.string()))
    items = items.append_column("source_parent", pa.array(parents.astype("string"), pa.string()))
    items = items.append_column("listed_categories", pa.array(map(listed.get, rows), pa.list_(pa.string())))
    require_few_labels(items["source_category"], most=MAX_CATEGORIES)

    blanks = {name for name, _ in blank_pairs} | set(filter(_is_blank, parents_of))
    notes = [f"These labels are read as blanks: {named(sorted(blanks))}."] if blanks else []
    if listed:
        in_doubt = chosen["name"].iloc[list(listed)].isna().sum()
        notes.append(
            f"{len(listed):,} items have several labels, such as {' | '.join(min(listed.values()))[:80]!r}. "
            + (
                f"Histories do not draw the {in_doubt:,} whose category is in doubt."
                if in_doubt
                else "Only one of each item's is a category."
            )
        )
    return items, notes


def names_no_subject(name: str, parent: str) -> bool:
    """Whether a label stands in for none. "Other" under "Tennis" is a subject, but not under "Other" or alone."""
    return _is_blank(name) or (_says(_THE_REST, name) and (not parent or _says(_THE_REST, parent)))


def require_few_labels(categories: pa.ChunkedArray, *, most: int) -> None:
    count = pc.count_distinct(pc.utf8_lower(categories)).as_py()
    if count > most:
        raise GistError(
            f"items.category has {count:,} values, past the limit of {MAX_CATEGORIES:,}. Use a coarser column."
        )


def _stated_labels(items: pa.Table) -> pd.DataFrame:
    """Returns each item's `category` and `parent` by its `row`, and after those the ones of its other rows."""
    pairs = pc.list_flatten(items["other_labels"])
    columns = {
        "row": np.concatenate([np.arange(len(items)), pc.list_parent_indices(items["other_labels"]).to_numpy()]),
        "category": [*items["source_category"].to_pylist(), *pc.list_element(pairs, 0).to_pylist()],
        "parent": [*items["source_parent"].to_pylist(), *pc.list_element(pairs, 1).to_pylist()],
    }
    stated = pd.DataFrame(columns).astype({"category": "string", "parent": "string"})
    return stated.assign(**{name: stated[name].str.normalize("NFC") for name in ("category", "parent")})


def _beyond_doubt(entries: pd.DataFrame) -> pd.DataFrame:
    """Returns the one entry of each item that is a category, where the others are only tags.

    A category is some item's only label. For an item with none such, it is a label that always comes first in its
    cell, as Chess does in `Chess|Beginners`. Rows have no order, so none of them comes first.
    """
    is_alone = ~entries.duplicated("row", keep=False)
    is_category = entries["folded"].isin(entries.loc[is_alone, "folded"].unique())
    follows = entries.duplicated("row") | (entries.groupby("row")["category"].transform("nunique") > 1)
    always_leads = ~entries["folded"].isin(entries.loc[follows, "folded"].unique())
    has_a_category = entries["row"].isin(entries.loc[is_category, "row"])
    return entries[is_category | (always_leads & ~has_a_category)].drop_duplicates("row", keep=False)


def _only_name(names: list[str]) -> str | None:
    """Several parents are none, and the item then goes under its category's usual one."""
    return names[0] if len(set(names)) == 1 and not _is_blank(names[0]) else None


def _is_blank(value: str) -> bool:
    return _says(_NO_LABEL, value) or not _words(value) or bool(_OUTLIER_TOPIC.fullmatch(value))


def _words(value: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", value.casefold()))


def _says(pattern: re.Pattern[str], value: str) -> bool:
    return bool(pattern.fullmatch(_words(value)))


def _entries(values: list[str]) -> dict[str, list[str]]:
    """Splits the values that are lists. A bar always parts entries, and another mark where the column shows it to."""
    entries = {value: _split([value], "|") for value in values}
    entries |= {value: _bracketed(value) for value in values if _WRITTEN_AS_A_LIST.fullmatch(value)}
    plain = [value for value in values if not _WRITTEN_AS_A_LIST.fullmatch(value)]
    for separator in _SEPARATORS:
        split = {name: _split([name], separator) for value in plain for name in entries[value]}
        if _are_lists(split.values(), may_be_paths=separator == "/"):
            entries |= {value: _split(entries[value], separator) for value in plain}
    return entries


def _split(names: list[str], separator: str) -> list[str]:
    return [part.strip() for name in names for part in name.split(separator) if part.strip()]


def _bracketed(value: str) -> list[str]:
    """Reads a list as JSON, Python or PostgreSQL writes it. A comma within quotes is part of a name."""
    found = ("".join(groups).strip() for groups in _LIST_ENTRY.findall(value))
    return [_ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"'), entry) for entry in found if entry]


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
