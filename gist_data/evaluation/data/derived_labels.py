"""The labels that were derived for a GISTBench file, as a results folder keeps them."""

from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from gist_data.errors import GistError
from gist_data.storage.files import read_versioned, write_json

DERIVED_FORMAT = 1


class DerivedLabels(BaseModel):
    taxonomy: dict[int, str]  # each category's name
    parents: dict[int, str] = Field(default_factory=dict)  # the earliest files have none
    items: dict[str, int]  # each item's category
    oracle: dict[str, list[int]]  # each user's categories


def write_derived_labels(path: Path, labels: DerivedLabels) -> None:
    write_json(path, {"format_version": DERIVED_FORMAT, **labels.model_dump()}, indent=None)


def read_derived_labels(path: Path) -> DerivedLabels:
    try:
        return DerivedLabels.model_validate(read_versioned(path, newest=DERIVED_FORMAT))
    except ValidationError:
        raise GistError(f"{path} is damaged. Delete it, and the labels will be derived again.") from None
