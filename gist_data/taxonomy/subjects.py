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
    texts = [text for own in groups for text in own]
    in_chinese = 2 * sum(map(is_chinese, texts)) > len(texts)
    areas = tomllib.loads(Path(__file__).with_name("subjects.toml").read_text(encoding="utf-8"))
    subjects = [
        Subject(name.split("|")[in_chinese], area.split("|")[in_chinese])
        for area, names in areas.items()
        for name in names
    ]
    vectors, items = embedder.embed([subject.name for subject in subjects]), embedder.embed(texts)
    plain_votes = Counter(
        subjects[index].area for index in (items @ unit(vectors - vectors.mean(axis=0)).T).argmax(axis=1)
    )
    if max(plain_votes.values()) >= _WINNING_SHARE * len(texts):
        return [None] * len(groups)  # in a catalogue of films, a crime is a genre and no news
    fits = unit(items - items.mean(axis=0)) @ unit(vectors - vectors.mean(axis=0)).T
    return [
        _elected([subjects[row.argmax()] for row in own if row.max() >= _MIN_FIT], len(own))
        for own in np.split(fits, np.cumsum([len(own) for own in groups])[:-1])
    ]


def _elected(votes: list[Subject], voters: int) -> Subject | None:
    for subject, count in Counter(votes).most_common(1):
        if count >= _WINNING_SHARE * voters:
            return subject
    for area, count in Counter(vote.area for vote in votes).most_common(1):
        if count >= _WINNING_SHARE * voters:
            return Subject("", area)
    return None
