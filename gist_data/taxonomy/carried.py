"""Brings an earlier release's categories up to date with today's common items.

A subject that fits none of them becomes a new category. One whose subject has gone lies dormant: the release leaves
it out, and the record keeps it, so that it can return under its id. No name keeps a word that today's texts lack,
since its items may have been made private, or its viewers may have opted out.
"""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gist_data.config import MAX_CATEGORIES, TaxonomySettings
from gist_data.evidence import UNASSIGNED
from gist_data.sources.screening import Screen
from gist_data.taxonomy.clusters import find_fragments, find_subjects
from gist_data.taxonomy.llm.verdicts import text_key
from gist_data.taxonomy.model import Category, Centre, Labels, Taxonomy, stored_precision, unrepeated_sample
from gist_data.taxonomy.names import Naming, head_of, name_groups, parent_name
from gist_data.taxonomy.subjects import everyday_areas
from gist_data.text.embeddings import Embedder, unit
from gist_data.text.phrases import phrases
from gist_data.text.scripts import is_chinese

_FEWEST_TEXTS, _SMALLEST_SHARE = 10, 0.01  # of a new category
_FITS_NONE_BELOW = 0.55  # how well its items fit the kept categories, as a share of how well they fit each other
_STILL_ITS_SUBJECT = 0.5  # the least cosine between a kept centre and the mean of today's items there


def with_new_subjects(
    kept: Taxonomy, texts: Sequence[str], embedder: Embedder, settings: TaxonomySettings, *, read: Collection[str] = ()
) -> Taxonomy:
    """Adds the subjects that fit no kept category. `read` has the keys of texts that an LLM has already placed."""
    texts = unrepeated_sample(texts)
    vectors = embedder.embed(texts)
    mean = vectors.mean(axis=0)
    directions = unit(vectors - mean)
    kept_fits = (directions @ unit(np.array([centre.vector for centre in kept.centres]) - mean).T).max(axis=1)

    def is_new(items: NDArray) -> bool:
        unread = sum(text_key(texts[item]) not in read for item in items)
        if unread < max(_FEWEST_TEXTS, _SMALLEST_SHARE * len(texts), len(items) / 2):
            return False
        members = directions[items]
        own_fits = (members * unit(members.sum(axis=0) - members)).sum(axis=1)
        return kept_fits[items].mean() < _FITS_NONE_BELOW * own_fits.mean()

    subjects = find_subjects(find_fragments(vectors, categories=settings.categories), categories=settings.categories)
    new = list(filter(is_new, subjects))[: MAX_CATEGORIES - len(kept.categories)]
    if not new:
        return kept
    centres = [
        Centre(number, stored_precision(unit(vectors[items].mean(axis=0))), settings.min_fit)
        for number, items in enumerate(new, start=max(kept.ids) + 1)
    ]
    new_groups = {centre.category_id: items for centre, items in zip(centres, new, strict=True)}
    groups = _groups(Taxonomy([], kept.centres + centres).assign([vectors])) | new_groups
    namings = _namings(groups, texts, embedder, settings, taken=[category.name for category in kept.categories])
    added = [
        Category(number, naming.name, naming.area or "", naming.keywords)
        for number, naming in namings.items()
        if number in new_groups
    ]
    return Taxonomy(kept.categories + added, kept.centres + centres)


def with_living_centres(taxonomy: Taxonomy, texts: Sequence[str], embedder: Embedder) -> Taxonomy:
    """Leaves out the centres whose subject has gone, so that the stray items near them do not keep it alive."""
    vectors = embedder.embed(unrepeated_sample(texts))
    nearest, assigned = taxonomy.nearest_centres(vectors)
    living = [
        centre
        for index, centre in enumerate(taxonomy.centres)
        if unit(vectors[(nearest == index) & (assigned != UNASSIGNED)].sum(axis=0)) @ centre.vector
        >= _STILL_ITS_SUBJECT
    ]
    return Taxonomy(taxonomy.categories, living)


def without_dormant(labels: Labels, is_common: NDArray) -> Labels:
    """Leaves out the categories that hold no common item."""
    in_use = set(np.unique(labels.category_ids[is_common]).tolist()) - {UNASSIGNED}
    is_placed = np.isin(labels.category_ids, list(in_use))
    category_ids = np.where(is_placed, labels.category_ids, UNASSIGNED)
    return Labels(labels.taxonomy.only(in_use), category_ids, labels.is_sure & is_placed)


def with_current_words(
    taxonomy: Taxonomy, kept: Taxonomy, texts: Sequence[str], embedder: Embedder, settings: TaxonomySettings
) -> Taxonomy:
    """Drops the kept keywords that no text holds now, and renames the categories that they name."""
    is_held = _holds(texts, Screen(settings.stop_words))
    categories, misnamed = {}, []
    for category in taxonomy.categories:
        stale = [phrase for phrase in _keywords(category) if not is_held(phrase)]
        keywords = ", ".join(phrase for phrase in _keywords(category) if phrase not in stale)
        categories[category.id] = replace(category, keywords=keywords)
        if any(_mentions(category.name, phrase) for phrase in stale):
            misnamed.append(category.id)
    if misnamed:
        sample = unrepeated_sample(texts)
        taken = [category.name for category in (*kept.categories, *taxonomy.categories)]
        namings = _namings(_groups(taxonomy.assign(embedder.blocks(sample))), sample, embedder, settings, taken=taken)
        for number in misnamed:
            naming = namings.get(number, Naming(f"Category {number}", "", None))
            categories[number] = replace(categories[number], name=naming.name, keywords=naming.keywords)
    return Taxonomy(_under_current_parents(list(categories.values()), kept), taxonomy.centres)


def _under_current_parents(categories: list[Category], kept: Taxonomy) -> list[Category]:
    """A parent that is named after its children must not tell of one that has gone, or of a name that has."""
    gone = {head_of(category.name) for category in kept.categories} - {head_of(child.name) for child in categories}
    parents = {
        parent: parent_name([head_of(child.name) for child in categories if child.parent == parent])
        for parent in {child.parent for child in categories} - everyday_areas()
        if any(_mentions(parent, head) for head in gone if head)
    }
    return [replace(child, parent=parents.get(child.parent, child.parent)) for child in categories]


def without_denied_terms(taxonomy: Taxonomy, screen: Screen) -> Taxonomy:
    """Screens the kept names, since `items.deny` may have grown. An LLM's names are not the texts' own words."""
    names = {category.name.casefold() for category in taxonomy.categories}

    def screened(category: Category) -> Category:
        name = screen.name(category.name)
        if name != category.name:
            name = name.strip(" ,:&、：")
            if not name or name.casefold() in names:
                name = f"{name or 'Category'} {category.id}"
            names.add(name.casefold())
        keywords = ", ".join(word for word in _keywords(category) if screen.name(word) == word)
        return Category(category.id, name, screen.name(category.parent), keywords)

    return Taxonomy(list(map(screened, taxonomy.categories)), taxonomy.centres)


def _keywords(category: Category) -> list[str]:
    return category.keywords.split(", ") if category.keywords else []


def _mentions(name: str, phrase: str) -> bool:
    edge = "" if is_chinese(phrase) else r"\b"
    return bool(re.search(edge + re.escape(phrase) + edge, name, re.IGNORECASE))


def _holds(texts: Sequence[str], without_stop_words: Screen) -> Callable[[str], bool]:
    lowered = [text.lower() for text in texts]

    def is_held(phrase: str) -> bool:
        start = phrase[0] if is_chinese(phrase) else phrase.split()[0]
        likely = (text for text, lower in zip(texts, lowered, strict=True) if start in lower)
        return any(phrase in phrases(without_stop_words(text)) for text in likely)

    return is_held


def _groups(category_ids: NDArray) -> dict[int, NDArray]:
    numbers = np.unique(category_ids).tolist()
    return {number: np.flatnonzero(category_ids == number) for number in numbers if number != UNASSIGNED}


def _namings(
    groups: dict[int, NDArray], texts: list[str], embedder: Embedder, settings: TaxonomySettings, *, taken: list[str]
) -> dict[int, Naming]:
    """Names every group, since a name is what tells one from the others."""
    grouped = [[texts[item] for item in items] for items in groups.values()]
    centres = unit(np.array([embedder.embed(group).mean(axis=0) for group in grouped]))
    namings = name_groups(grouped, centres, embedder, stop_words=settings.stop_words, taken=taken)
    return dict(zip(groups, namings, strict=True))
