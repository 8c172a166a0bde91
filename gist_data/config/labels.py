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
    model: str = Field(
        DEFAULT_EMBEDDING_MODEL,
        description=(
            "A model's name on Hugging Face, or a folder. If you name none, text that is not in English gets [a "
            "multilingual model](logs.md#languages)."
        ),
    )
    precision: Literal["fp32", "bf16", "int8"] = Field(
        "fp32",
        description=(
            "`int8` is the fastest on a CPU, and gives slightly worse labels. `bf16` helps on CPUs that have "
            "instructions for it."
        ),
    )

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
    categories: int | None = Field(
        None,
        ge=2,
        le=MAX_CATEGORIES,
        description="How many categories to find. If it is unset, the data decides. An LLM takes it only as a guide.",
    )
    path: Location | None = Field(
        None, description="A CSV file of [your own categories](labels.md#your-own-categories)."
    )
    keep: str | None = Field(
        None,
        description=(
            'Which release\'s categories to reuse: a version of this project, `"previous"`, or `"none"` to start '
            "afresh. If it is unset, the last release's are kept [as long as they still "
            "apply](releases.md#month-after-month)."
        ),
    )
    overrides: Location | None = Field(
        None,
        description=(
            "A CSV file of item ids and categories that [corrects single labels](labels.md#correcting-labels)."
        ),
    )
    min_fit: float = Field(
        0.15,
        ge=-1,
        le=1,
        description="The lowest cosine similarity at which the classifier places an item in a category.",
    )
    stop_words: Names = Field(
        [],
        description=(
            "Words that say nothing on your platform. They are kept out of the category names that embeddings give."
        ),
    )
    llm: Endpoint | None = Field(
        None,
        description=(
            "The chat model that names the categories and, if `taxonomy.label_items` is set, labels the items."
        ),
    )
    label_items: int | None = Field(
        None,
        ge=1,
        le=MAX_LABELLED_ITEMS,
        description=(
            "How many items [`[taxonomy.llm]` labels](labels.md#from-an-llm). If it is unset, the model only names "
            "the categories."
        ),
    )
