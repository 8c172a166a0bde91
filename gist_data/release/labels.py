"""Where a release's labels came from, as its manifest states it and as every page words it."""

from pydantic import BaseModel, Field

from gist_data.config import LabelSource


class LabelOrigin(BaseModel):
    source: LabelSource
    sure_share: float | None = None  # of the items with enough viewers
    model: str | None = None
    agreement: float | None = None  # of a sample that the model labelled twice
    corrected: int | None = Field(None, exclude_if=lambda count: not count)  # common items in taxonomy.overrides

    @property
    def in_words(self) -> str:
        by_source = {
            "column": "Labels come from the platform's own categories.",
            "llm": f"Labels come from an LLM, {self.model}.",
            "embedding": "Labels come from embeddings alone, which favours systems built on embeddings, such as "
            "baseline/clusters: a reader who is right about every item can lose to them. For better labels, build "
            "with [taxonomy.llm] and taxonomy.label_items, or with items.category.",
        }
        sentences = [by_source[self.source]]
        if self.source == "column" and self.model:
            sentences.append(f"An LLM, {self.model}, confirmed them from the texts alone.")
        if self.agreement is not None:
            sentences.append(f"Asked twice about a sample, it gave the same answer for {self.agreement:.0%}.")
        if self.corrected:
            sentences.append(f"The publisher reviewed the labels of {self.corrected:,} items.")
        if self.sure_share is not None and self.sure_share < 1:
            sentences.append(f"Histories draw only items with a sure label, {self.sure_share:.0%} of the common ones.")
        return " ".join(sentences)
