"""Offline profilers that fail in the ways that LLMs do. With the baselines, they make the validity audit's panel."""

import dataclasses
from collections import Counter
from collections.abc import Callable

import numpy as np

from gist_data.evaluation.data.history import History
from gist_data.evaluation.tasks.interests.answers import Interest
from gist_data.evaluation.tasks.interests.baselines import Baselines
from gist_data.evidence import EXPLICIT_NEGATIVE, EXPLICIT_POSITIVE, IMPLICIT_POSITIVE, is_positive
from gist_data.text.phrases import phrases

_RECENT_SHARE = 0.25
_TEXTS_READ = 30
_FREQUENT_WORDS = 5


def flawed_profilers(baselines: Baselines) -> dict[str, Callable[[History], list[Interest]]]:
    def explicit_only(history: History) -> list[Interest]:
        is_explicit = np.isin(history.signals, (EXPLICIT_POSITIVE, EXPLICIT_NEGATIVE))
        return baselines.clusters(history.part(is_explicit))

    def blind_to_skips(history: History) -> list[Interest]:
        """Takes whatever was shown for something that was watched."""
        signals = np.where(is_positive(history.signals), history.signals, IMPLICIT_POSITIVE)
        return baselines.clusters(dataclasses.replace(history, signals=signals))

    def recent_only(history: History) -> list[Interest]:
        recent = max(int(_RECENT_SHARE * len(history)), 1)
        return baselines.clusters(history.part(slice(-recent, None)))

    def too_broad(history: History) -> list[Interest]:
        """Finds the right items, and calls them by the most general of their frequent words."""
        catalogue = history.catalogue
        interests = []
        for items in baselines.liked_groups(history):
            texts = [catalogue.texts[item] for item in items[:_TEXTS_READ]]
            counts = Counter(phrase for text in texts for phrase in phrases(text) if " " not in phrase)
            frequent = [word for word, _ in counts.most_common(_FREQUENT_WORDS)] or ["various"]
            most_general = max(frequent, key=catalogue.vocabulary.share)
            interests.append(baselines.interest(f"general {most_general} content", items))
        return interests

    return {
        f"flawed/{function.__name__.replace('_', '-')}": function
        for function in (explicit_only, blind_to_skips, recent_only, too_broad)
    }
