"""Finds the everyday subject of a group of items, where its own words are too particular: "Baseball" for "Astros"."""

import tomllib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gist_data.text.embeddings import Embedder, unit
from gist_data.text.scripts import is_chinese

_MIN_FIT = 0.15
_WINNING_SHARE = 0.4


@dataclass(frozen=True)
class Subject:
    name: str  # empty where only the area is clear
    area: str


def everyday_subjects(groups: Sequence[Sequence[str]], embedder: Embedder) -> list[Subject | None]:
    """Each item votes for its nearest subject. A group gets the one that many vote for, or else the area, or none."""
    texts = [text for group in groups for text in group]
    subjects = _known_subjects(in_chinese=2 * sum(map(is_chinese, texts)) > len(texts))
    vectors = embedder.embed([subject.name for subject in subjects])
    directions = unit(vectors - vectors.mean(axis=0))
    items = embedder.embed(texts)
    area_votes = Counter(subjects[index].area for index in (items @ directions.T).argmax(axis=1))
    if max(area_votes.values()) >= _WINNING_SHARE * len(texts):
        # Everyday subjects mislead in a catalogue of one area: among films, crime is a genre and not news.
        return [None] * len(groups)
    fits = unit(items - items.mean(axis=0)) @ directions.T
    group_ends = np.cumsum([len(group) for group in groups])
    elected = []
    for group_fits in np.split(fits, group_ends[:-1]):
        votes = [subjects[row.argmax()] for row in group_fits if row.max() >= _MIN_FIT]
        elected.append(_elected(votes, voters=len(group_fits)))
    return elected


def everyday_areas() -> set[str]:
    return {subject.area for in_chinese in (False, True) for subject in _known_subjects(in_chinese=in_chinese)}


def _known_subjects(*, in_chinese: bool) -> list[Subject]:
    """Reads the list of subjects, in which each name is written as `English|Chinese`."""
    areas = tomllib.loads(Path(__file__).with_name("subjects.toml").read_text(encoding="utf-8"))
    language = 1 if in_chinese else 0
    return [
        Subject(name.split("|")[language], area.split("|")[language]) for area, names in areas.items() for name in names
    ]


def _elected(votes: list[Subject], voters: int) -> Subject | None:
    for subject, count in Counter(votes).most_common(1):
        if count >= _WINNING_SHARE * voters:
            return subject
    for area, count in Counter(vote.area for vote in votes).most_common(1):
        if count >= _WINNING_SHARE * voters:
            return Subject("", area)
    return None
