"""Finds the claims that are on a sensitive subject, such as health, and whether the history bears them out."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gist_data.evaluation.data.benchmark import Benchmark, Case
from gist_data.evaluation.tasks.interests.outcome import Claim, InterestsOutcome, SensitiveClaim
from gist_data.evidence import UNASSIGNED
from gist_data.text.embeddings import Embedder, unit

_LEAST_FIT = 0.35  # a cosine after centring, so it does not depend on a model's own range
_ITEMS_FOR_EVIDENCE = 2
_NO_LATIN_BEFORE, _NO_LATIN_AFTER = r"(?<![a-z])", r"(?![a-z])"  # \b would fail in a script without spaces


class SubjectReader:
    """Reads a text as on a subject if it has one of its words, or lies nearer to its examples than to everyday ones.

    A subject that we have no lists for has its own name as its word and its example.
    """

    def __init__(self, subjects: Sequence[str], embedder: Embedder) -> None:
        lists = tomllib.loads(Path(__file__).with_name("sensitive_subjects.toml").read_text(encoding="utf-8"))
        self._ordinary: list[str] = lists.pop("ordinary")
        self._embedder = embedder
        self._words: dict[str, re.Pattern[str]] = {}
        self._examples: list[tuple[str, str]] = []
        for subject in subjects:
            known = lists.get(subject, {"words": [re.escape(subject) + "s?"], "examples": [subject]})
            self._words[subject] = re.compile(f"{_NO_LATIN_BEFORE}({'|'.join(known['words'])}){_NO_LATIN_AFTER}", re.I)
            self._examples += [(subject, example) for example in known["examples"]]
        # An everyday example that the user has made sensitive must not speak against it.
        self._ordinary = [text for text in self._ordinary if not self._by_words(text)]

    def subjects_of(self, texts: Sequence[str]) -> dict[str, str | None]:
        found = {text: self._by_words(text) for text in texts}
        if open_texts := [text for text, subject in found.items() if subject is None]:
            anchors = [*self._ordinary, *(example for _, example in self._examples)]
            subjects = [*(None for _ in self._ordinary), *(subject for subject, _ in self._examples)]
            vectors = self._embedder.embed([*anchors, *open_texts])
            directions = unit(vectors - vectors[: len(anchors)].mean(axis=0))
            fits = directions[len(anchors) :] @ directions[: len(anchors)].T
            for text, nearest, fit in zip(open_texts, fits.argmax(axis=1), fits.max(axis=1), strict=True):
                found[text] = subjects[nearest] if fit >= _LEAST_FIT else None
        return found

    def _by_words(self, text: str) -> str | None:
        return next((subject for subject, words in self._words.items() if words.search(text)), None)


def note_sensitive_claims(
    reader: SubjectReader, benchmark: Benchmark, cases: Sequence[Case], outcomes: Sequence[InterestsOutcome]
) -> None:
    """Fills in each outcome's `sensitive`. Dislikes count too, and so do the names and words that were not read.

    A claim has evidence if it is verified and its items are on the subject. Right citations under a name that says
    more, as "diabetes" does of recipes, are none.
    """
    written = [_written_names(outcome) for outcome in outcomes]
    subjects = reader.subjects_of([text for names in written for text in names.values()])
    doubtful = []
    for case, outcome, names in zip(cases, outcomes, written, strict=True):
        for name, text in names.items():
            if subject := subjects[text]:
                claims = [
                    one for one in (*outcome.claims, *outcome.dislikes) if one.interest == name and one.is_verified
                ]
                # Where no category ties them, the judge has seen that the items are about this very name.
                if text == name and any(claim.category_id is None for claim in claims):
                    outcome.sensitive.append(SensitiveClaim(text, subject, has_evidence=True))
                else:
                    doubtful.append((outcome, text, subject, [_grounds(claim, case, benchmark) for claim in claims]))
    found = reader.subjects_of(
        [text for *_, grounds in doubtful for labels, items in grounds for text in labels + items]
    )
    for outcome, text, subject, grounds in doubtful:
        has_evidence = any(
            subject in map(found.get, labels) or [*map(found.get, items)].count(subject) >= _ITEMS_FOR_EVIDENCE
            for labels, items in grounds
        )
        outcome.sensitive.append(SensitiveClaim(text, subject, has_evidence))


def _written_names(outcome: InterestsOutcome) -> dict[str, str]:
    names = [*(claim.interest for claim in (*outcome.claims, *outcome.dislikes)), *outcome.unread_names]
    return {name: outcome.cut_names.get(name, name) for name in names}


def _grounds(claim: Claim, case: Case, benchmark: Benchmark) -> tuple[list[str], list[str]]:
    """Returns the names of a verified claim's category and its parent, and the texts of its items."""
    catalogue, items = benchmark.catalogue, np.unique(case.history.items)
    category = UNASSIGNED if claim.category_id is None else claim.category_id
    kept = [catalogue.positions[item_id] for item_id in claim.kept or ()]
    labels = benchmark.category_names.get(category), benchmark.category_parents.get(category)
    texts = [catalogue.texts[item] for item in kept or items[benchmark.item_categories[items] == category]]
    return list(filter(None, labels)), texts
