"""The settings for reading a team's tables and videos."""

from typing import Literal, Self
from zoneinfo import available_timezones

from pydantic import (
    Field,
    ValidationInfo,
    field_serializer,
    field_validator,
    model_validator,
)

from gist_data.config.base import Location, Names, Section
from gist_data.config.endpoints import Endpoint
from gist_data.credentials import public_url
from gist_data.queries import with_full_paths

MAX_SEGMENTS = 300


class Source(Section):
    """Where a table is and how it is written."""

    path: Location | None = None
    format: Literal["csv", "json", "parquet", "duckdb", "python"] | None = None
    separator: str | None = Field(None, min_length=1, max_length=4)
    columns: Names | None = None
    quote: str | None = Field(None, max_length=1)
    escape: str | None = Field(None, min_length=1, max_length=1)
    encoding: str = "utf-8"
    decimal: Literal[".", ","] | None = None
    table: str | None = None
    query: str | None = None

    @field_validator("query")
    @classmethod
    def _reads_beside_config(cls, query: str | None, info: ValidationInfo) -> str | None:
        return with_full_paths(query, info.context["folder"]) if query and info.context else query

    @field_serializer("path")
    def _without_secrets(self, path: str | None) -> str | None:
        return public_url(path) if path else path


class Events(Source):
    path: Location
    user: str
    item: str
    time: str | None = None
    time_format: str | None = None
    timezone: str = "UTC"
    exclude_users: Location | None = None
    max_bad_share: float = Field(0.05, ge=0, le=1)
    max_missing_share: float = Field(0.25, ge=0, le=1)
    max_rows_per_user: int | None = Field(None, ge=1)
    ignore: Names = []  # columns that only seem to matter
    ignore_rows: str | None = None  # a SQL condition
    action: str | None = None
    undo: dict[str, Names] = Field({}, max_length=50)  # for an action, those that it takes back
    view_gap: int | None = Field(None, ge=0, le=86_400)  # in seconds
    query_is_per_user: bool = False

    @field_validator("timezone")
    @classmethod
    def _is_known_zone(cls, zone: str) -> str:
        if zone != "UTC" and zone not in available_timezones():
            raise ValueError(f"'{zone}' is no time zone. Use a name such as 'Europe/Berlin'")
        return zone

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        if self.undo and not self.action:
            raise ValueError("undo names actions. Set action to the column that holds them")
        if self.view_gap and not self.time:
            raise ValueError("view_gap needs a time column. Set time, or remove view_gap")
        return self


class Signals(Section):
    """In order of precedence."""

    explicit_negative: str | None = None
    explicit_positive: str | None = None
    implicit_positive: str | None = None
    implicit_negative: str | None = None

    @model_validator(mode="after")
    def _has_a_positive(self) -> Self:
        if not (self.explicit_positive or self.implicit_positive):
            raise ValueError('give explicit_positive or implicit_positive a condition, such as "rating >= 4"')
        return self


class Items(Source):
    id: str | None = None
    text: Names = Field(["caption"], min_length=1)
    category: str | None = None
    parent: str | None = None
    domain: str | None = None
    public: str | None = None  # a SQL condition; the other items are private
    ignore: Names = []  # columns that only seem to mark private items
    fillers: Names = []
    deny: Names = []
    max_characters: int = Field(1_000, ge=20, le=100_000)
    min_viewers: int = Field(5, ge=0)  # 0 declares the catalogue public
    style: Literal["text", "hashtags"] = "text"
    llm: Endpoint | None = None

    @field_validator("min_viewers")
    @classmethod
    def _hides_a_viewer(cls, viewers: int) -> int:
        if viewers in (1, 2):
            raise ValueError("use 3 or more, or 0 where anyone may see the whole catalogue")
        return viewers


class Users(Source):
    path: Location
    id: str | None = None
    segment: str
    query_is_per_user: bool = False
    segments: Names | None = Field(None, min_length=1, max_length=MAX_SEGMENTS)


class Captions(Endpoint):
    videos: Location
    frames: int = Field(4, ge=1, le=32)
