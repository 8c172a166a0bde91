"""What changed between two releases, and whether their scores can be compared."""

from collections.abc import Collection
from typing import Any

import pandas as pd

from gist_data.evidence import UNASSIGNED
from gist_data.release.manifest import SURE_LABELS, predates
from gist_data.release.read import Release

_LARGEST_SHIFTS = 5
_SMALLEST_LISTED_SHIFT = 5e-4
_FEWEST_SHARED_TEXTS = 30
_SAME_ITEMS_SHARE = 0.9
_MOST_MOVED, _MOST_IN_NEW_CATEGORIES = 0.2, 0.33  # shares of the texts
_SETTINGS_THAT_MOVE_SCORES = (
    "oracle.",
    "embedding.model",
    "items.style",
    "window.days",
    "window.is_partly_logged",
    "cohorts.min_",
)


def flattened(document: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in document.items():
        if isinstance(value, dict):
            flat |= flattened(value, f"{prefix}{name}.")
        else:
            flat[f"{prefix}{name}"] = value
    return flat


def changes(old: dict[str, Any], new: dict[str, Any]) -> dict[str, list[Any]]:
    """Returns the old and the new value of everything that differs, by its dotted name."""
    old, new = flattened(old), flattened(new)
    return {name: [old.get(name), new.get(name)] for name in sorted(old | new) if old.get(name) != new.get(name)}


def diff(old: Release, new: Release) -> dict[str, Any]:
    old_names, new_names = _category_names(old), _category_names(new)
    settings = changes(_settings(old), _settings(new))
    before, after = _categories_of_texts(old), _categories_of_texts(new)
    new_ids = _matched_by_items(before, after)
    if old.manifest["taxonomy_id"] == new.manifest["taxonomy_id"] and _ids_still_hold(before, after, old_names):
        new_ids = {number: number for number in old_names} | new_ids
    # Where nothing else ties a category to a new one, its name does.
    successors = {name: name for name in old_names.values() if name in new_names.values()}
    successors |= {old_names[old_id]: new_names[new_id] for old_id, new_id in new_ids.items() if new_id in new_names}
    old_categories, old_signals = _mixes(old, old_names)
    new_categories, new_signals = _mixes(new, new_names)
    old_categories = old_categories.groupby(lambda name: successors.get(name, name)).sum()
    comparable, reason = _comparability(old, new, settings, same_categories=bool(new_ids))
    added = [name for name in new_names.values() if name not in {*successors, *successors.values()}]
    removed = [name for name in old_names.values() if name not in successors]
    if comparable == "same_scale" and (added or removed):
        reason += (
            f" Of the categories, {len(added)} are new and {len(removed)} are gone, which may move scores a little."
        )
    empty_in_one = set(successors.values()) & (set(old_categories.index) ^ set(new_categories.index))
    if comparable == "same_scale" and empty_in_one:
        reason += f" Only one of them has items in {len(empty_in_one)} of the categories, which may move scores."
    return {
        "old": old.title,
        "new": new.title,
        "comparable": comparable != "no",
        "comparability": comparable,
        "reason": reason,
        "settings": settings,
        "sizes": changes(old.manifest["counts"], new.manifest["counts"]),
        "taxonomy": {
            "same_categories": bool(new_ids),
            "same_ids": bool(new_ids) and all(old_id == new_id for old_id, new_id in new_ids.items()),
            "added": added,
            "removed": removed,
            "renamed": [[name, successor] for name, successor in successors.items() if successor != name],
        },
        "mix": {"categories": _shift(old_categories, new_categories), "signals": _shift(old_signals, new_signals)},
    }


def _category_names(release: Release) -> dict[int, str]:
    return dict(release.taxonomy()[["category_id", "category_name"]].to_numpy())


def _settings(release: Release) -> dict[str, Any]:
    """Leaves out where the categories came from, since a second release keeps them with no change of settings."""
    settings = release.manifest["settings"]
    taxonomy = {name: value for name, value in settings["taxonomy"].items() if name not in ("source", "kept_from")}
    return {
        **settings,
        "taxonomy": taxonomy,
        "key_id": release.manifest["key_id"],
        **release.manifest.get("privacy", {}),
    }


def _ids_still_hold(before: pd.Series, after: pd.Series, old_ids: Collection[int]) -> bool:
    """Whether kept ids still describe the items. A column may have been regrouped, or the catalogue replaced."""
    shared = before.index.intersection(after.index)
    have_moved = len(shared) >= _FEWEST_SHARED_TEXTS and (before[shared] != after[shared]).mean() > _MOST_MOVED
    return not have_moved and not (~after.isin(list(old_ids))).mean() > _MOST_IN_NEW_CATEGORIES


def _matched_by_items(before: pd.Series, after: pd.Series) -> dict[int, int]:
    """Maps each old id to a new one if the texts in both releases show the same categories, and is empty if not."""
    shared = before.index.intersection(after.index)
    if len(shared) < _FEWEST_SHARED_TEXTS:
        return {}
    table = pd.crosstab(before[shared], after[shared])
    new_ids = table.idxmax(axis=1)
    is_one_to_one = new_ids.is_unique and _mostly_in_one_cell(table, axis=0) and _mostly_in_one_cell(table, axis=1)
    covers_both = min(before.isin(table.index).mean(), after.isin(table.columns).mean()) >= _SAME_ITEMS_SHARE
    return new_ids.to_dict() if is_one_to_one and covers_both else {}


def _mostly_in_one_cell(table: pd.DataFrame, *, axis: int) -> bool:
    """One stray text is forgiven, so that it cannot decide for a small category."""
    return bool((table.max(axis=axis) >= _SAME_ITEMS_SHARE * table.sum(axis=axis) - 1).all())


def _categories_of_texts(release: Release) -> pd.Series:
    texts = release.events().select(["object_id", "object_text"]).to_pandas().drop_duplicates().astype(str)
    labelled = texts.merge(release.labels("items")).drop_duplicates("object_text", keep=False)
    return labelled[labelled["category_id"] != UNASSIGNED].set_index("object_text")["category_id"]


def _comparability(old: Release, new: Release, settings: dict[str, Any], *, same_categories: bool) -> tuple[str, str]:
    if old.content_id == new.content_id and old.manifest["scoring_revision"] == new.manifest["scoring_revision"]:
        return "identical", "The histories and labels are identical, and so are the scores."
    if not same_categories and old.manifest["taxonomy_id"] == new.manifest["taxonomy_id"]:
        return "no", "The categories were kept, but too many items now lie in other ones, so scores are not comparable."
    if not same_categories:
        reason = (
            "The categories differ, so scores are not comparable. To carry them over, build a new version with "
            f'taxonomy.keep = "{old.manifest["version"]}".'
        )
        if not (new.label_origin and new.label_origin.source == "column"):
            reason += " A file in taxonomy.path may then rename them."
        return "no", reason
    decisive = [name for name in settings if name.startswith(_SETTINGS_THAT_MOVE_SCORES)]
    if old.label_origin and new.label_origin and old.label_origin.source != new.label_origin.source:
        decisive.append("the source of the labels")
    if decisive:
        return "no", f"Scores are not comparable, since {', '.join(decisive)} changed."
    reason = "Scores are on the same scale, but on other histories: compare them with their intervals, not in pairs."
    if predates(old.manifest, SURE_LABELS) != predates(new.manifest, SURE_LABELS):
        reason += " Only one of them leaves out items with no sure label, which tends to raise its scores."
    if old.manifest["scoring_revision"] != new.manifest["scoring_revision"]:
        reason += " Only one of them lists its categories in the prompt and scores the histories with no interest."
    if old.protocol != new.protocol:
        reason += f" Their default protocols differ, so evaluate both with --protocol {new.protocol}."
    return "same_scale", reason


def _mixes(release: Release, names: dict[int, str]) -> tuple[pd.Series, pd.Series]:
    """Returns the shares of the release's events by category name, and by signal."""
    events = release.events().select(["object_id", "interaction_type"]).to_pandas()
    category = release.labels("items").set_index("object_id")["category_id"].map(names)
    by_item = events["object_id"].value_counts(normalize=True)
    by_item.index = by_item.index.astype(str)
    signals = events["interaction_type"].astype(str).value_counts(normalize=True)
    return by_item.groupby(category).sum(), signals


def _shift(old: pd.Series, new: pd.Series) -> dict[str, Any]:
    old, new = old.align(new, fill_value=0)
    gaps = (new - old).abs()
    largest = gaps[gaps > _SMALLEST_LISTED_SHIFT].nlargest(_LARGEST_SHIFTS).index
    return {
        "total_variation": float(gaps.sum() / 2),
        "largest": {name: [float(old[name]), float(new[name])] for name in largest},
    }
