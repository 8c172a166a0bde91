"""The settings of embeddings and of the taxonomy."""

from pathlib import Path
from typing import Literal

from pydantic import (
    Field,
    ValidationInfo,
    field_validator,
)

from gist_data.config.base import Location, Names, Section, beside_config
from gist_data.config.endpoints import Endpoint

MAX_CATEGORIES = 2_000
MAX_LABEL_CHARACTERS = 1_000
MAX_LABELLED_ITEMS = 2_000_000
DEFAULT_EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
LABELLING_EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L12-v2"  # for labels from embeddings; see docs/labels.md
MULTILINGUAL_EMBEDDING_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

AFRESH = "none"  # as taxonomy.keep

LabelSource = Literal["column", "llm", "embedding"]


class Embedding(Section):
    model: str = DEFAULT_EMBEDDING_MODEL
    precision: Literal["fp32", "bf16", "int8"] = "fp32"

    @property
    def names_a_model(self) -> bool:
        """If not, `model` is the one for English, and a build takes another for a catalogue in another language."""
        return "model" in self.model_fields_set

    @field_validator("model")
    @classmethod
    def _folder_beside_config(cls, model: str, info: ValidationInfo) -> str:
        folder = beside_config(model, info)
        return folder if Path(folder).is_dir() else model


def default_embedding(label_source: LabelSource) -> Embedding:
    """The finer model where embeddings make the labels, and the quickest where they only place rare items."""
    if label_source == "embedding":
        return Embedding.model_construct(_fields_set=set(), model=LABELLING_EMBEDDING_MODEL)
    return Embedding(precision="int8")


class TaxonomySettings(Section):
    categories: int | None = Field(None, ge=2, le=MAX_CATEGORIES)
    path: Location | None = None
    keep: str | None = None
    overrides: Location | None = None
    min_fit: float = Field(0.15, ge=-1, le=1)
    stop_words: Names = []
    llm: Endpoint | None = None
    label_items: int | None = Field(None, ge=1, le=MAX_LABELLED_ITEMS)
