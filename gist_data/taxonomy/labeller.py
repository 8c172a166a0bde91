"""Labels the watched items from whichever source the config names: a column, an LLM or embeddings."""

import functools
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from gist_data.config import Config
from gist_data.display.progress import say, warn
from gist_data.errors import GistError
from gist_data.llm.chat import Chat
from gist_data.sources.item_labels import names_no_subject
from gist_data.sources.screening import Screen
from gist_data.taxonomy.anchor import anchor_by_names
from gist_data.taxonomy.carried import (
    with_current_words,
    with_living_centres,
    with_new_subjects,
    without_denied_terms,
    without_dormant,
)
from gist_data.taxonomy.column import confirmed, examples_in, label_by_column
from gist_data.taxonomy.discover import discover
from gist_data.taxonomy.llm.design import design_taxonomy
from gist_data.taxonomy.llm.labelling import Labelling, label_with_llm
from gist_data.taxonomy.llm.verdicts import Verdict
from gist_data.taxonomy.model import Labels, Taxonomy, unrepeated_sample
from gist_data.taxonomy.names import rename_with_llm
from gist_data.taxonomy.support import contradicted, label_support
from gist_data.taxonomy.sure import label_by_embeddings
from gist_data.text.embeddings import Embedder

_LOW_AGREEMENT = 0.8


@dataclass
class Labeller:
    """`verdicts` starts as an earlier release's, and grows. `facts` gets what an LLM's labelling showed."""

    config: Config
    embedder: Embedder
    chat: Chat | None
    verdicts: dict[str, Verdict]
    facts: dict[str, Any] = field(default_factory=dict)

    @property
    def reader(self) -> Chat | None:
        """The model that labels items. One that only names categories is none."""
        return self.chat if self.config.taxonomy.label_items else None

    def from_column(
        self, items: pd.DataFrame, kept: Taxonomy | None, sample: pd.DataFrame | None = None
    ) -> tuple[Labels, pd.DataFrame]:
        """Returns the labels and their support. One that the text contradicts is unsure.

        `sample` has more of the catalogue's labelled texts to learn from, since few items may be common.
        """
        labels = label_by_column(items, kept, self.embedder, min_fit=self.config.taxonomy.min_fit)
        labels = without_dormant(labels, items["is_common"].to_numpy())
        more = None if sample is None else examples_in(sample, labels, items)
        support = label_support(labels, items, self.embedder, more_examples=more)
        if self.reader:
            return confirmed(labels, items, self.embedder, functools.partial(self._ask, self.reader)), support
        unsure = contradicted(support, len(labels.taxonomy.categories))
        if len(unsure):
            say(
                f"  {len(unsure):,} labels are unsure, since their texts point to another category. "
                "`gist-data taxonomy --review FILE.csv` lists the most doubtful"
            )
        is_sure = labels.is_sure.copy()
        is_sure[unsure] = False
        return replace(labels, is_sure=is_sure), support

    def from_texts(self, items: pd.DataFrame, supplied: Taxonomy | None) -> tuple[Labels, pd.DataFrame]:
        """Returns the labels and their support. `supplied` is a file's taxonomy, or else an earlier release's."""
        settings, texts = self.config.taxonomy, items.loc[items["is_common"], "item_text"].tolist()
        if supplied is None:
            labels = self._placed(self._new_taxonomy(texts), items)
        else:
            anchored = anchor_by_names(supplied, texts, self.embedder, min_fit=settings.min_fit)
            labels = self._placed(anchored, items) if settings.path else self._carried_over(anchored, texts, items)
        if settings.path or self.reader:
            labels = _unsure_of_catch_alls(labels)
        return labels, label_support(labels, items, self.embedder)

    def _new_taxonomy(self, texts: list[str]) -> Taxonomy:
        settings, screen = self.config.taxonomy, Screen(self.config.items.deny)
        if self.reader:
            return design_taxonomy(
                texts, self.embedder, self.reader, screen, categories=settings.categories, min_fit=settings.min_fit
            )
        taxonomy = discover(texts, self.embedder, settings)
        if settings.categories and len(taxonomy.categories) < settings.categories:
            warn(f"The items fill only {len(taxonomy.categories)} of the {settings.categories} categories asked for.")
        if self.chat:
            return rename_with_llm(taxonomy, unrepeated_sample(texts), self.embedder, self.chat, screen)
        return taxonomy

    def _carried_over(self, kept: Taxonomy, texts: list[str], items: pd.DataFrame) -> Labels:
        settings, embedder, screen = self.config.taxonomy, self.embedder, Screen(self.config.items.deny)
        taxonomy = with_new_subjects(kept, texts, embedder, settings, read=self.verdicts)
        if self.chat and (new_ids := taxonomy.ids - kept.ids):
            taxonomy = rename_with_llm(taxonomy, unrepeated_sample(texts), embedder, self.chat, screen, only=new_ids)
        if not self.reader:
            taxonomy = with_living_centres(taxonomy, texts, embedder)
            if not taxonomy.centres:
                raise GistError(
                    'The items fit none of the kept categories. Set taxonomy.keep = "none" to start afresh.'
                )
        labels = without_dormant(self._placed(taxonomy, items), items["is_common"].to_numpy())
        taxonomy = labels.taxonomy
        if not self.reader:
            taxonomy = with_current_words(taxonomy, kept, texts, embedder, settings)
        return replace(labels, taxonomy=without_denied_terms(taxonomy, screen))

    def _placed(self, taxonomy: Taxonomy, items: pd.DataFrame) -> Labels:
        if self.reader:
            return self._ask(self.reader, taxonomy, items)
        return label_by_embeddings(taxonomy, items, self.embedder)

    def _ask(self, chat: Chat, taxonomy: Taxonomy, items: pd.DataFrame) -> Labels:
        settings = self.config.taxonomy
        labelling = label_with_llm(
            taxonomy,
            items,
            self.embedder,
            chat,
            count=settings.label_items or 0,
            kept=self.verdicts,
            min_fit=settings.min_fit,
        )
        self.verdicts = labelling.verdicts
        self.facts = _reported(labelling, chat.endpoint.model)
        return labelling.labels


def _unsure_of_catch_alls(labels: Labels) -> Labels:
    """A category such as "Other" may hold items, but it is nobody's interest."""
    ids = [category.id for category in labels.taxonomy.categories if names_no_subject(category.name, category.parent)]
    return replace(labels, is_sure=labels.is_sure & ~np.isin(labels.category_ids, ids))


def _reported(labelling: Labelling, model: str) -> dict[str, Any]:
    agreement = labelling.agreement
    twice = f"; of {labelling.asked_twice:,} asked twice, {agreement:.0%} agree" if agreement is not None else ""
    say(f"  {model} read {labelling.asked:,} texts, and was unsure of {labelling.unsure:,}{twice}")
    if labelling.unreadable:
        warn(
            f"{model} gave no readable label for {labelling.unreadable:,} texts, so histories do not draw them. "
            "They are asked for again when the model's name or the categories change."
        )
    if agreement is not None and agreement < _LOW_AGREEMENT:
        warn(
            f"{model} gave the same label twice for only {agreement:.0%} of a sample. Use a stronger model in "
            "[taxonomy.llm], or merge categories that overlap: `gist-data taxonomy --out FILE` exports them."
        )
    return {"asked": labelling.asked, "asked_twice": labelling.asked_twice, "agreement": agreement}
