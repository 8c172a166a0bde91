"""Profilers that need no LLM. They see histories and item texts, and never the labels."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import average, fcluster
from scipy.spatial.distance import squareform

from gist_data.errors import GistError, suggest
from gist_data.evaluation.data.benchmark import Benchmark
from gist_data.evaluation.data.history import Catalogue, History
from gist_data.evaluation.profilers.asking import Question
from gist_data.evaluation.tasks.interests.answers import Answer, Interest
from gist_data.evidence import EvidenceRule, count_signals, positives
from gist_data.storage.files import content_seed
from gist_data.taxonomy.clusters import nearest_neighbours, ward_clusters
from gist_data.text.embeddings import unit
from gist_data.text.phrases import phrases, without_overlaps

BASELINES = ("baseline/clusters", "baseline/keywords", "baseline/popular", "baseline/random")
GUESSES = 5
_CLUSTERED_ITEMS = 300
_POPULAR_ITEMS, _POPULAR_TOPICS = 2_000, 30
_NAMED_ITEMS = 30
_COMMON_WORD = 0.25
_SAME_TOPIC_QUANTILE = 0.93
_NEIGHBOURS = 15
_REMEMBERED_HISTORIES = 1_024  # enough for the validity audit, whose profilers take their turns


class Baselines:
    """`popularity` says how many histories like each item."""

    def __init__(self, catalogue: Catalogue, popularity: NDArray, rule: EvidenceRule) -> None:
        self._catalogue = catalogue
        self._popularity = popularity
        self._rule = rule
        self.liked_groups = lru_cache(_REMEMBERED_HISTORIES)(self._liked_groups)  # several profilers ask for them

    def named(self, name: str) -> Callable[[History], list[Interest]]:
        if name not in BASELINES:
            raise GistError(f"There is no {name}. {suggest(name, BASELINES)}")
        return getattr(self, name.removeprefix("baseline/"))

    def answering(self, name: str) -> Callable[[Question], Answer]:
        """Returns the baseline in the form that a profiler calls."""
        return answering(self.named(name))

    def popular(self, history: History) -> list[Interest]:
        """Names the population's five most liked topics, and cites everything that the history likes."""
        return [self.interest(name, history.liked) for name in self._popular_names]

    def random(self, history: History) -> list[Interest]:
        """Makes names from random items of the catalogue, and cites random items of the history."""
        rng = np.random.default_rng(content_seed(history.id, "random"))
        return [
            self.interest(self.name_for(np.array([item])), rng.choice(history.items, 10))
            for item in rng.choice(self._catalogue.reference[:: 1 + len(self._catalogue.reference) // 200], GUESSES)
        ]

    def keywords(self, history: History) -> list[Interest]:
        """Names the words and hashtags that most liked items share."""
        holders = defaultdict(list)
        for item in history.liked.tolist():
            for phrase in phrases(self._catalogue.texts[item]):
                holders[phrase].append(item)
        shared = [phrase for phrase, items in holders.items() if len(items) > 1]
        ranked = sorted(
            shared,
            key=lambda phrase: (self._catalogue.vocabulary.share(phrase) > _COMMON_WORD, -len(holders[phrase]), phrase),
        )
        return [self.interest(phrase, np.array(holders[phrase])) for phrase in without_overlaps(ranked, GUESSES)]

    def clusters(self, history: History) -> list[Interest]:
        """Names the groups of the history's liked items that meet the evidence rule."""
        return [self.interest(self.name_for(items), items) for items in self.liked_groups(history)]

    def _liked_groups(self, history: History) -> list[NDArray]:
        liked, directions = history.liked, self._catalogue.directions
        if len(liked) < 2:
            return []
        vectors = directions[liked[:: 1 + len(liked) // _CLUSTERED_ITEMS]]
        distances = np.maximum(1 - squareform(vectors @ vectors.T, checks=False), 0)
        labels = fcluster(average(distances), 1 - self._same_topic_fit, "distance") - 1
        means = (
            np.eye(labels.max() + 1, dtype=np.float32)[labels].T
            @ vectors
            / np.bincount(labels)[:, None].astype(np.float32)
        )

        items, flags = history.signal_flags()
        fits = directions[items] @ means.T
        fits = np.where(fits >= self._same_topic_fit, fits / np.linalg.norm(means, axis=1), -1)
        group = np.where(fits.max(axis=1) > -1, fits.argmax(axis=1), len(means))
        rows, signals = flags.nonzero()
        counts = count_signals(group[rows], signals, len(means) + 1)
        chosen = np.flatnonzero(self._rule.is_interest(counts, counts.sum(axis=0))[:-1])
        return [items[(group == index) & (positives(flags) > 0)] for index in chosen]

    def name_for(self, items: NDArray) -> str:
        texts = [self._catalogue.texts[item] for item in items[:: 1 + len(items) // _NAMED_ITEMS]]
        vocabulary = self._catalogue.vocabulary
        ranked = vocabulary.distinctive(texts, min_texts=2) or vocabulary.distinctive(texts)
        return " ".join(without_overlaps((phrase for phrase, _ in ranked), 2)) or texts[0]

    def interest(self, name: str, items: NDArray) -> Interest:
        return Interest(name, [self._catalogue.ids[item] for item in items.tolist()])

    @cached_property
    def _same_topic_fit(self) -> float:
        """Returns a similarity that few random pairs of items reach, whatever the embedding model."""
        vectors = self._catalogue.directions[self._catalogue.reference[:: 1 + len(self._catalogue.reference) // 1_000]]
        pairs = squareform(vectors @ vectors.T, checks=False)
        return float(np.clip(np.quantile(pairs, _SAME_TOPIC_QUANTILE), 0.15, 0.3))

    @cached_property
    def _popular_names(self) -> list[str]:
        items = np.argsort(-self._popularity, kind="stable")[:_POPULAR_ITEMS]
        vectors = self._catalogue.directions[items]
        topic = (vectors @ unit(_topic_centres(vectors, min(_POPULAR_TOPICS, len(items) // 5 + 1))).T).argmax(axis=1)
        most_liked = np.argsort(-np.bincount(topic, self._popularity[items]), kind="stable")[:GUESSES]
        return [self.name_for(items[topic == index]) for index in most_liked]


def answering(find_interests: Callable[[History], list[Interest]]) -> Callable[[Question], Answer]:
    """Turns a function of a history into one that answers a question, and that cannot see its labels."""
    return lambda question: _largest_first(find_interests(question.shown))


def right_answer(benchmark: Benchmark, history: History, oracle: frozenset[int]) -> Answer:
    """Returns each oracle category's name and positive items. This is no baseline, since it reads the labels."""
    interests = []
    for category in sorted(oracle):
        item_ids = [benchmark.catalogue.ids[item] for item in benchmark.positives_in(history, category).tolist()]
        interests.append(Interest(benchmark.category_names[category], item_ids))
    return _largest_first(interests)


def _largest_first(interests: list[Interest]) -> Answer:
    """The order matters where only the first interests are read."""
    return Answer(sorted(interests, key=lambda interest: -len(interest.item_ids)))


def _topic_centres(vectors: NDArray, topics: int) -> NDArray:
    """Returns the unit centres of Ward's clusters, each of which is the nearest one for some vector."""
    smoothed = unit(vectors - vectors.mean(axis=0))
    if (count := min(_NEIGHBOURS, len(vectors) // (3 * topics))) >= 2:
        smoothed = unit(unit(smoothed[nearest_neighbours(smoothed, count)].sum(axis=1)) + 0.3 * smoothed)
    labels = ward_clusters(smoothed, topics)
    centres = unit(np.array([vectors[labels == label].mean(axis=0) for label in np.unique(labels)]))
    return centres[np.unique((vectors @ centres.T).argmax(axis=1))]
