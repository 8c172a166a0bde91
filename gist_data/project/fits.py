"""A part of a fit as it is stored: the items' counts, or the members' tastes."""

from pathlib import Path
from typing import Any

import pyarrow as pa
from pydantic import BaseModel, ValidationError

from gist_data.engine.warehouse import Warehouse
from gist_data.errors import GistError
from gist_data.storage.files import digest, read_versioned, write_text
from gist_data.synthesis.model import MODEL_VERSION, NoisyItems, NoisyTastes

FIT_FORMAT = 2
PARTS = ("items", "tastes")


class StoredFit(BaseModel):
    """`settings` and `log` are digests of all that it was measured from. Only today's `model` can be drawn from."""

    format_version: int = FIT_FORMAT
    model: int = MODEL_VERSION
    part: str
    settings: str
    log: str
    rho: float
    noisy: dict[str, Any]

    @property
    def id(self) -> str:
        """A digest of the noisy figures alone, so that it may be published."""
        return digest(self.part, self.noisy)[:16]

    @classmethod
    def read(cls, path: Path) -> "StoredFit":
        document = read_versioned(path, newest=FIT_FORMAT)
        if document["format_version"] == 1:
            document |= {"format_version": FIT_FORMAT, "model": 1}
        try:
            return cls.model_validate(document)
        except ValidationError:
            raise GistError(f"The fit in {path} is damaged. Restore it from a backup.") from None

    def write(self, path: Path) -> None:
        write_text(path, self.model_dump_json() + "\n")

    @classmethod
    def of(cls, warehouse: Warehouse, part: str) -> "StoredFit":
        return cls.model_validate_json(warehouse.value(f"select fit from noisy_{part}"))

    def put(self, warehouse: Warehouse) -> None:
        warehouse.put(f"noisy_{self.part}", pa.table({"fit": [self.model_dump_json()]}))


def fit_file(part: str) -> str:
    return f"fit_{part}.json"


def stored_items(warehouse: Warehouse) -> NoisyItems:
    return NoisyItems.model_validate(StoredFit.of(warehouse, "items").noisy)


def stored_tastes(warehouse: Warehouse) -> NoisyTastes:
    return NoisyTastes.model_validate(StoredFit.of(warehouse, "tastes").noisy)
