"""Histories with their labels, ready to be scored."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from gist_data.config import Embedding, validated
from gist_data.display.progress import warn
from gist_data.errors import GistError
from gist_data.evaluation.data.history import Catalogue, History, split_histories
from gist_data.evidence import SIGNALS, UNASSIGNED, EvidenceRule, count_signals, is_positive
from gist_data.release.labels import LabelOrigin
from gist_data.release.manifest import LANGUAGE_IN_PROMPT, SCORING_REVISION, SURE_LABELS, RealOrigin, predates
from gist_data.release.read import Release
from gist_data.storage.files import content_seed
from gist_data.text.embeddings import Embedder
from gist_data.text.models import local_folder


@dataclass(frozen=True)
class Case:
    history: History
    cohort: str
    split: str
    oracle: frozenset[int]
    segment: str | None = None


@dataclass(frozen=True, eq=False)
class Benchmark:
    title: str
    id: str
    catalogue: Catalogue
    item_categories: NDArray  # a category id for each item
    category_names: dict[int, str]
    cases: list[Case]
    rule: EvidenceRule
    category_parents: dict[int, str] = field(default_factory=dict)
    labels: LabelOrigin | None = None
    has_only_sure_labels: bool = False
    has_times: bool = True
    prompt_names_language: bool = True
    scoring_revision: int = SCORING_REVISION
    excluded_subjects: tuple[str, ...] = ()  # the categories that were kept out of the release
    real: RealOrigin | None = None  # where the histories are real users', who get their release's very prompt

    @property
    def is_revised(self) -> bool:
        """Says whether the prompt lists the categories, denials are dislikes, and histories with no interest count."""
        return self.scoring_revision > 1

    @cached_property
    def used_category_names(self) -> list[str]:
        """Returns the names of the categories that have items, in an order that says nothing of them."""
        if self.real:
            return self.real["categories"]
        used = set(np.unique(self.item_categories).tolist()) - {UNASSIGNED}
        return sorted({name for category, name in self.category_names.items() if category in used})

    @cached_property
    def popularity(self) -> NDArray:
        """Counts the histories that like each item."""
        return np.bincount(
            np.concatenate([case.history.liked for case in self.cases]), minlength=len(self.catalogue.ids)
        )

    @cached_property
    def signals(self) -> list[int]:
        """Returns the signals that occur in the histories."""
        if self.real:
            return self.real["signals"]
        return sorted({int(signal) for case in self.cases for signal in np.unique(case.history.signals)})

    @cached_property
    def members(self) -> dict[int, NDArray]:
        """Returns each category's items, the most typical first. Items of no category are left out."""
        by_category = pd.Series(self.item_categories).groupby(self.item_categories).indices
        directions = self.catalogue.directions
        return {
            int(category): items[np.argsort(-directions[items] @ directions[items].mean(axis=0), kind="stable")]
            for category, items in sorted(by_category.items())
            if category != UNASSIGNED
        }

    def category_counts(self, history: History) -> tuple[NDArray, NDArray]:
        """Returns the history's category ids, and how many distinct items each has for each signal."""
        return _category_counts(self, history)

    def interests_of(self, history: History) -> frozenset[int]:
        """Returns the categories that the history supports by the evidence rule."""
        categories, counts = self.category_counts(history)
        return frozenset(categories[self.rule.is_interest(counts, counts.sum(axis=0))].tolist()) - {UNASSIGNED}

    def dislikes_of(self, history: History) -> frozenset[int]:
        """Returns the categories that the history dislikes by the evidence rule."""
        return _dislikes(self, history)

    def with_rule(self, rule: EvidenceRule) -> "Benchmark":
        """Returns a copy with this rule, and with the oracle that it gives."""
        ruled = dataclasses.replace(self, rule=rule)
        cases = [dataclasses.replace(case, oracle=ruled.interests_of(case.history)) for case in self.cases]
        return dataclasses.replace(ruled, cases=cases)

    def with_thresholds(self, thresholds: Mapping[str, float]) -> "Benchmark":
        if not thresholds:
            return self
        rule = validated(EvidenceRule, {**self.rule.model_dump(), **thresholds}, origin="--threshold")
        return self.with_rule(rule) if self.category_names else dataclasses.replace(self, rule=rule)

    def select(self, split: str) -> list[Case]:
        """Returns a split's cases in a fixed, shuffled order.

        So the first n are a fair sample, and part of any larger one.
        """
        cases = [case for case in self.cases if split in ("all", case.split)]
        if not cases:
            raise GistError(f"{self.title} has no history in the {split} split. Choose another with --split.")
        return sorted(cases, key=lambda case: content_seed(case.history.id))

    def positives_in(self, history: History, category: int) -> NDArray:
        return np.unique(
            history.items[is_positive(history.signals) & (self.item_categories[history.items] == category)]
        )


def from_release(release: Release, embedding_model: str | None = None) -> Benchmark:
    if release.manifest["scoring_revision"] > SCORING_REVISION:
        raise GistError(f"{release.title} is scored by newer rules than this gist-data has. Upgrade gist-data.")
    events = release.events()
    settings = release.manifest["settings"]
    embedder = _embedder(release, embedding_model)
    if "real" in release.manifest:
        embedder = embedder.storing_in(release.folder.parent)
    windows = [events, release.events(future=True)] if release.has_future else [events]
    catalogue = catalogue_of(windows, embedder)
    histories, oracle = histories_of(events, catalogue), release.oracle()
    taxonomy = release.taxonomy()
    return Benchmark(
        title=release.title,
        id=release.content_id,
        catalogue=catalogue,
        item_categories=release.labels("items").set_index("object_id")["category_id"].loc[catalogue.ids].to_numpy(),
        category_names=dict(zip(taxonomy["category_id"].tolist(), taxonomy["category_name"], strict=True)),
        cases=[
            Case(
                histories[row["user_id"]],
                str(row["cohort_id"]),
                row["split"],
                oracle.get(row["user_id"], frozenset()),
                row.get("segment"),
            )
            for row in pq.read_table(release.folder / "labels" / "histories.parquet").to_pylist()
        ],
        rule=EvidenceRule(**settings["oracle"]),
        category_parents=dict(zip(taxonomy["category_id"].tolist(), taxonomy["parent_name"], strict=True)),
        labels=release.label_origin,
        has_only_sure_labels=not predates(release.manifest, SURE_LABELS) or settings["taxonomy"]["source"] == "column",
        has_times=settings["window"]["has_times"],
        prompt_names_language=not predates(release.manifest, LANGUAGE_IN_PROMPT),
        scoring_revision=release.manifest["scoring_revision"],
        excluded_subjects=tuple(entry for entry in settings["privacy"]["excluded"] if not entry.strip().isdigit()),
        real=release.manifest.get("real"),
    )


def _embedder(release: Release, other_model: str | None) -> Embedder:
    """Returns the very model that the release was built with, unless another is named."""
    precision = release.manifest["settings"]["embedding"]["precision"]
    built_with = release.manifest["models"]["embedding"]
    if other_model:
        return Embedder(Embedding(model=other_model, precision=precision))
    name, revision = built_with["name"], built_with["revision"]
    folder = local_folder(name, revision, near=release.folder)
    settings = Embedding(model=str(folder or name), precision=precision)
    try:
        embedder = Embedder(settings, revision=revision)
    except GistError:
        embedder = Embedder(settings)
    if embedder.revision != revision:
        warn(
            f"{release.title} was built with {name} at {revision[:7]}, which cannot be found. "
            f"{embedder.revision[:7]} stands in, so scores may differ. Name a copy with --embedding-model."
        )
    return embedder


def catalogue_of(event_tables: list[pa.Table], embedder: Embedder) -> Catalogue:
    texts: dict[str, str] = {}
    for events in event_tables:
        for batch in events.select(["object_id", "object_text"]).to_batches():
            firsts = np.unique(batch["object_id"].indices, return_index=True)[1]
            ids, item_texts = (column.take(firsts).dictionary_decode().to_pylist() for column in batch.columns)
            texts.update(zip(ids, item_texts, strict=True))
    ids = sorted(texts)
    return Catalogue(ids, [texts[item_id] for item_id in ids], embedder)


def histories_of(events: pa.Table, catalogue: Catalogue) -> dict[str, History]:
    """`events` has GISTBench's columns, with its text ones as dictionaries."""
    rows = events.drop_columns("object_text").to_pandas()

    def positions(column: str, known: list[str]) -> NDArray:
        return pd.Index(known).get_indexer(rows[column].cat.categories)[rows[column].cat.codes]

    return split_histories(
        rows["user_id"],
        positions("object_id", catalogue.ids).astype(np.int32),
        positions("interaction_type", list(SIGNALS)).astype(np.int8),
        rows["interaction_time"].dt.tz_localize(None).to_numpy(),
        catalogue,
    )


@lru_cache(maxsize=1)  # marking an answer asks several times, and a history's answers often come together
def _category_counts(benchmark: Benchmark, history: History) -> tuple[NDArray, NDArray]:
    items, flags = history.signal_flags()
    categories, groups = np.unique(benchmark.item_categories[items], return_inverse=True)
    rows, signals = flags.nonzero()
    return categories, count_signals(groups[rows], signals, len(categories))


@lru_cache(maxsize=1)
def _dislikes(benchmark: Benchmark, history: History) -> frozenset[int]:
    categories, counts = _category_counts(benchmark, history)
    return frozenset(categories[benchmark.rule.is_disliked(counts, counts.sum(axis=0))].tolist()) - {UNASSIGNED}
