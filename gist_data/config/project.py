"""A whole `gist.toml`, and the rules that span its sections."""

import datetime
import re
import tomllib
from pathlib import Path
from typing import Self

from pydantic import (
    Field,
    field_validator,
    model_validator,
)

from gist_data.config.base import Location, Section, validated
from gist_data.config.endpoints import Endpoint
from gist_data.config.labels import Embedding, LabelSource, TaxonomySettings, default_embedding
from gist_data.config.migration import migrated
from gist_data.config.sources import Captions, Events, Items, Signals, Users
from gist_data.config.standing import StandingModel
from gist_data.config.synthesis import Cohorts, Panels, Privacy, Splits, Window
from gist_data.errors import GistError
from gist_data.evidence import EvidenceRule

CONFIG_FORMAT = 2


class Validity(Section):
    models: list[Endpoint] = []


class Engine(Section):
    """How the work is run. No setting here changes a release."""

    threads: int | None = Field(None, ge=1)
    memory: str = "2GB"
    scheduler: str | None = None
    shared: Location | None = None

    @field_validator("memory")
    @classmethod
    def _is_a_size(cls, memory: str) -> str:
        if not re.fullmatch(r"(?i)\d+(\.\d+)? ?[KMGT]i?B", memory):
            raise ValueError('write a size, such as "2GB" or "500MB"')
        return memory


class Config(Section):
    format_version: int = CONFIG_FORMAT
    name: str
    license: str = Field("unknown", pattern=r"^[\w.+-]+$")
    description: str | None = None
    creator: str | None = None
    url: str | None = Field(None, pattern=r"^https?://\S+$")
    date_published: datetime.date | None = None
    events: Events
    signals: Signals
    items: Items = Items()
    captions: Captions | None = None
    users: Users | None = None
    embedding: Embedding = Embedding()
    taxonomy: TaxonomySettings = TaxonomySettings()
    window: Window = Window()
    panels: Panels = Panels()
    cohorts: Cohorts = Cohorts()
    oracle: EvidenceRule = EvidenceRule()
    splits: Splits = Splits()
    privacy: Privacy = Privacy()
    validity: Validity = Validity()
    engine: Engine = Engine()
    models: list[StandingModel] = Field([], exclude=True, repr=False)  # they shape no release, and may hold secrets

    @property
    def label_source(self) -> LabelSource:
        if self.items.category:
            return "column"
        if self.taxonomy.label_items:
            return "llm"
        return "embedding"

    @property
    def log_holds_items(self) -> bool:
        return not (self.items.path or self.captions)

    @field_validator("name")
    @classmethod
    def _names_a_folder(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w.-]{0,63}", name):
            raise ValueError("it names a folder, so use up to 64 letters, digits, '.', '_' and '-'")
        return name

    @field_validator("models")
    @classmethod
    def _have_distinct_names(cls, models: list[StandingModel]) -> list[StandingModel]:
        named: dict[str, StandingModel] = {}
        for model in models:
            if (other := named.setdefault(model.asset_name, model)) is not model:
                raise ValueError(
                    f"'{other.name}' and '{model.name}' differ in no Latin letter or digit. Rename one of them"
                )
        return models

    @model_validator(mode="after")
    def _embedding_suits_the_labels(self) -> Self:
        if "embedding" not in self.model_fields_set:
            vars(self)["embedding"] = default_embedding(self.label_source)  # the model is frozen
        return self

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        given = {
            "taxonomy.path": self.taxonomy.path,
            "taxonomy.categories": self.taxonomy.categories,
            "items.category": self.items.category,
        }
        sources = [name for name, value in given.items() if value]
        if len(sources) > 1:
            raise ValueError(f"{' and '.join(sources)} each decide the categories. Keep one")
        if self.items.parent and not self.items.category:
            raise ValueError("items.parent names the parents of items.category. Set that too")
        if self.taxonomy.label_items and not self.taxonomy.llm:
            raise ValueError("taxonomy.label_items needs a model. Add [taxonomy.llm], with model and base_url")
        if not self.events.time and (self.window.next or self.window.start):
            raise ValueError("window.start and window.next need a time column. Set events.time")
        if self.captions and self.items.path:
            raise ValueError("[captions] and items.path each supply the items. Keep one")
        if self.privacy.epsilon and self.log_holds_items:
            raise ValueError(
                "privacy.epsilon needs a catalogue, since items taken from the log would show what its users watched. "
                "Set items.path to a list of all items, or add [captions]"
            )
        if self.privacy.epsilon and self.users and not self.users.segments:
            raise ValueError(
                "privacy.epsilon needs users.segments, since names taken from the table would tell of its users. "
                'List them, as in segments = ["BR", "JP"]'
            )
        if self.items.llm and self.items.style != "hashtags":
            raise ValueError('[items.llm] writes hashtags. Set items.style = "hashtags", or remove it')
        return self


def load_config(path: Path) -> Config:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise GistError(f"There is no {path}. Write one with `gist-data init LOG`, or name yours with -c.") from None
    except UnicodeError:
        raise GistError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise GistError(
            f"{path} is not valid TOML: {error}. Put text in straight quotes, and paths with \\ in single quotes."
        ) from None
    version = document.get("format_version")
    if isinstance(version, int) and version > CONFIG_FORMAT:
        raise GistError(f"{path} has format version {version}, which is newer than this gist-data. Upgrade gist-data.")
    return validated(Config, migrated(document), origin=str(path), context={"folder": path.absolute().parent})
