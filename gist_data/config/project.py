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
    models: list[Endpoint] = Field(
        [],
        description=(
            "A chat model to add to [the validity audit](method.md#validity). It sees real histories, so it is used "
            "only under `build --send-real-histories`. Repeat the section for each model."
        ),
    )


class Engine(Section):
    """How the work is run. No setting here changes a release."""

    threads: int | None = Field(
        None,
        ge=1,
        description="How many threads DuckDB uses. If it is unset, DuckDB uses every core. "
        "With 1, a build also runs one stage at a time.",
    )
    memory: str = Field("2GB", description="How much memory each DuckDB database may use before it spills to disk.")
    scheduler: str | None = Field(
        None, description="The address of a Dask scheduler. If it is unset, all work runs on this machine."
    )
    shared: Location | None = Field(
        None,
        description=(
            "A folder or URL for the event shards, which every Dask worker must be able to reach. It will hold real "
            "events. If it is unset, the shards stay in `.gist/`."
        ),
    )

    @field_validator("memory")
    @classmethod
    def _is_a_size(cls, memory: str) -> str:
        if not re.fullmatch(r"(?i)\d+(\.\d+)? ?[KMGT]i?B", memory):
            raise ValueError('write a size, such as "2GB" or "500MB"')
        return memory


class Config(Section):
    format_version: int = Field(
        CONFIG_FORMAT,
        description=(
            "The config's format, which `init` writes. A file that states none is read as [format "
            "1](../CHANGELOG.md#older-configs)."
        ),
    )
    name: str = Field(description="The project's name, which also names its releases and their folder.")
    license: str = Field(
        "unknown",
        pattern=r"^[\w.+-]+$",
        description="The release's licence, as a Hugging Face licence id, for the dataset card.",
    )
    description: str | None = Field(
        None, description="Describes the data set in `croissant.json`. If it is unset, a general sentence is used."
    )
    creator: str | None = Field(
        None, description="The creator that `croissant.json` names. If it is unset, that is `unknown`."
    )
    url: str | None = Field(
        None,
        pattern=r"^https?://\S+$",
        description="The data set's URL in `croissant.json`. If it is unset, that points to the dataset card.",
    )
    date_published: datetime.date | None = Field(
        None,
        description=(
            "The date of publication in `croissant.json`. If it is unset, that is the day after a calendar window ends."
        ),
    )
    events: Events = Field(
        description="Where the log is, and what its columns mean. See [Read your own logs](logs.md)."
    )
    signals: Signals = Field(
        description=(
            "SQL conditions that give each row of the log [a signal](logs.md#signals). The first that holds wins, "
            "in the order below. At least one of the two positive signals is required."
        )
    )
    items: Items = Field(
        Items(),
        description=(
            "The catalogue, which gives each item its text. With no `path` and no `[captions]`, the text [comes "
            "from the log](screening.md#text-from-the-log)."
        ),
    )
    captions: Captions | None = Field(
        None,
        description=(
            "Has a vision model [caption your videos](logs.md#videos) during the build, in place of `items.path`."
        ),
    )
    users: Users | None = Field(
        None,
        description=(
            "An optional table that puts each user in a [segment](glossary.md), so that scores can be sliced by it."
        ),
    )
    embedding: Embedding = Field(
        Embedding(),
        description=(
            "The model that embeds the items' texts. If you leave this section out, the defaults [depend on where "
            "the labels come from](labels.md#choosing-an-embedding-model)."
        ),
    )
    taxonomy: TaxonomySettings = Field(
        TaxonomySettings(), description="How items get their categories. See [Label the items](labels.md)."
    )
    window: Window = Field(
        Window(), description="The period of the log that a release describes. See [The window](logs.md#the-window)."
    )
    panels: Panels = Field(Panels(), description="How many real users are held out.")
    cohorts: Cohorts = Field(
        Cohorts(), description="Which users count, and how many histories are drawn. See [the method](method.md)."
    )
    oracle: EvidenceRule = Field(
        EvidenceRule(),
        description=(
            "The thresholds of [the evidence rule](scoring.md#the-evidence-rule), which decides whether a category "
            "is one of a history's interests. They count distinct items."
        ),
    )
    splits: Splits = Field(
        Splits(),
        description=(
            "How the histories are divided into train, validation and test. Train and validation may add up to 0.95 "
            "at most, and test gets the rest."
        ),
    )
    privacy: Privacy = Field(
        Privacy(), description="See [Protect your users](privacy.md) and [Differential privacy](guarantee.md)."
    )
    validity: Validity = Field(
        Validity(), description="The audit that checks whether profilers rank alike on synthetic and real users."
    )
    engine: Engine = Field(
        Engine(),
        description="How the work is run. No setting here changes a release. See [Performance](performance.md).",
    )
    # They shape no release, and may hold secrets.
    models: list[StandingModel] = Field(
        [],
        exclude=True,
        repr=False,
        description=(
            "A model that `gist-data rescore` and the monthly schedule score. Repeat the section for each one. Any "
            "[option of `evaluate`](commands.md#evaluate) may follow under its Python name, with [a few "
            "exceptions](next-month.md#options-for-your-models)."
        ),
    )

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
