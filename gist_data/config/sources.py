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

    path: Location | None = Field(
        None,
        description=(
            "A file, a folder, a glob, a Delta or Iceberg table, or [a database's URL](logs.md#tables-and-databases)."
        ),
    )
    format: Literal["csv", "json", "parquet", "duckdb", "python"] | None = Field(
        None,
        description=(
            "The files' format. `python` means one Python literal on each line. If it is unset, the file's first "
            "bytes and its extension decide."
        ),
    )
    separator: str | None = Field(
        None,
        min_length=1,
        max_length=4,
        description="The separator between a CSV file's fields. If it is unset, it is detected.",
    )
    columns: Names | None = Field(None, description="The names of the columns, for a file that has no header.")
    quote: str | None = Field(
        None,
        max_length=1,
        description='A CSV file\'s quote character. `""` turns quoting off. If it is unset, it is detected.',
    )
    escape: str | None = Field(
        None,
        min_length=1,
        max_length=1,
        description=(
            "The character that escapes a quote, such as the backslash that Spark writes. If it is unset, it is "
            "detected."
        ),
    )
    encoding: str = Field("utf-8", description="The encoding of text files, such as `cp1252`, `utf-16` or `gb18030`.")
    decimal: Literal[".", ","] | None = Field(
        None, description="The decimal mark. If it is unset, it is detected, except under a guarantee, where it is `.`."
    )
    table: str | None = Field(None, description="The table to read from a database or a DuckDB file.")
    query: str | None = Field(
        None,
        description=(
            "DuckDB SQL that reshapes the data, which it sees as `source`. With a database's URL and no `table`, "
            "the query runs in that database instead."
        ),
    )

    @field_validator("query")
    @classmethod
    def _reads_beside_config(cls, query: str | None, info: ValidationInfo) -> str | None:
        return with_full_paths(query, info.context["folder"]) if query and info.context else query

    @field_serializer("path")
    def _without_secrets(self, path: str | None) -> str | None:
        return public_url(path) if path else path


class Events(Source):
    path: Location = Field(description="Where the log is.")
    user: str = Field(description="The column of user ids.")
    item: str = Field(description="The column of item ids.")
    time: str | None = Field(
        None, description="The column of the events' times. Leave it out if the log has only the order of its rows."
    )
    time_format: str | None = Field(
        None,
        description=(
            "How times are written: `epoch` (each number's size gives its unit), `seconds`, `milliseconds`, "
            "`microseconds`, `nanoseconds`, `iso`, `day-first`, `month-first`, `spreadsheet`, or a strptime format. "
            "If it is unset, it is detected."
        ),
    )
    timezone: str = Field(
        "UTC", description="The time zone of times that name none, or that name an ambiguous one such as BST."
    )
    exclude_users: Location | None = Field(
        None, description="A file that lists the [users who opted out](screening.md#users-who-opted-out)."
    )
    max_bad_share: float = Field(
        0.05,
        ge=0,
        le=1,
        description="The build stops if a larger share of the rows [cannot be read](logs.md#dropped-rows).",
    )
    max_missing_share: float = Field(
        0.25,
        ge=0,
        le=1,
        description=(
            "The build stops if a larger share of the rows [lack their item, its text, a real date or a "
            "measurement](logs.md#dropped-rows)."
        ),
    )
    max_rows_per_user: int | None = Field(
        None,
        ge=1,
        description=(
            "An id with more rows than this is dropped, as not being a person. If it is unset, [the limit follows "
            "from the log](logs.md#dropped-rows), and under a guarantee there is none."
        ),
    )
    ignore: Names = Field(
        [], description="[Unused columns](logs.md#unused-columns-and-actions) that should not stop the build."
    )
    ignore_rows: str | None = Field(None, description="A SQL condition for rows to leave out, such as `is_bot`.")
    action: str | None = Field(None, description="The column that names each row's action.")
    undo: dict[str, Names] = Field(
        {},
        max_length=50,
        description=(
            "Maps an action to the actions that it [takes back](logs.md#several-rows-for-one-view), as in `{unlike "
            '= ["like"]}`. It needs `events.action`.'
        ),
    )
    view_gap: int | None = Field(
        None,
        ge=0,
        le=86_400,
        description=(
            "A user's rows on one item that are at most this many seconds apart count as one view. 0 declares that "
            "every row is a view of its own."
        ),
    )
    query_is_per_user: bool = Field(
        False,
        description=(
            "Under a guarantee, declares that `events.query` [never mixes different users' "
            "rows](guarantee.md#queries-and-signals)."
        ),
    )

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

    explicit_negative: str | None = Field(
        None, description="The user said that they dislike the item, as with a report or a low rating."
    )
    explicit_positive: str | None = Field(
        None, description="The user said that they like the item, as with a like or a share."
    )
    implicit_positive: str | None = Field(
        None, description="The user's behaviour shows interest, as with a click or a finished video."
    )
    implicit_negative: str | None = Field(
        None, description="The user's behaviour shows a lack of interest, as with a skip."
    )

    @model_validator(mode="after")
    def _has_a_positive(self) -> Self:
        if not (self.explicit_positive or self.implicit_positive):
            raise ValueError('give explicit_positive or implicit_positive a condition, such as "rating >= 4"')
        return self


class Items(Source):
    id: str | None = Field(
        None, description="The column of item ids. If it is unset, it has the same name as `events.item`."
    )
    text: Names = Field(
        ["caption"],
        min_length=1,
        description="The columns that are joined to make an item's text. That text is screened and then released.",
    )
    category: str | None = Field(
        None, description="The column that holds [your own label](labels.md#from-your-column) for each item."
    )
    parent: str | None = Field(
        None, description="The column that groups the values of `items.category` into broader ones."
    )
    domain: str | None = Field(None, description="A column by which the future task slices its results.")
    public: str | None = Field(
        None,
        description=(
            "A SQL condition that an item must meet to be released. The other items are "
            "[private](screening.md#private-items)."
        ),
    )
    ignore: Names = Field(
        [], description="Columns that seem to mark private items but do not, so that they should not stop the build."
    )
    fillers: Names = Field([], description='Placeholder values that mean no text or no label, such as `"UNKNOWN"`.')
    deny: Names = Field([], description="Terms that screening removes from every text and label.")
    max_characters: int = Field(
        1_000, ge=20, le=100_000, description="Longer texts are cut to this length, with a warning."
    )
    min_viewers: int = Field(
        5,
        ge=0,
        description=(
            "An item with fewer viewers stays far below [the threshold for "
            "release](privacy.md#which-items-are-released). Use 3 or more, or use 0 to declare that anyone may see "
            "the whole catalogue."
        ),
    )
    style: Literal["text", "hashtags"] = Field(
        "text", description="`hashtags` releases up to eight tags for each item in place of its text."
    )
    llm: Endpoint | None = Field(
        None,
        description=(
            'The chat model that writes the tags for `items.style = "hashtags"`. Without it, the tags are taken '
            "from the text's own words."
        ),
    )

    @field_validator("min_viewers")
    @classmethod
    def _hides_a_viewer(cls, viewers: int) -> int:
        if viewers in (1, 2):
            raise ValueError("use 3 or more, or 0 where anyone may see the whole catalogue")
        return viewers


class Users(Source):
    path: Location = Field(description="Where the table of users is.")
    id: str | None = Field(
        None, description="The column of user ids. If it is unset, it has the same name as `events.user`."
    )
    segment: str = Field(description="The column that holds each user's segment, such as a country.")
    query_is_per_user: bool = Field(
        False,
        description=(
            "Under a guarantee, declares that `users.query` [never mixes different users' "
            "rows](guarantee.md#queries-and-signals)."
        ),
    )
    segments: Names | None = Field(
        None,
        min_length=1,
        max_length=MAX_SEGMENTS,
        description=(
            "The segments that a release may name, up to 300. If it is unset, all that are large enough are named. "
            "A guarantee requires it."
        ),
    )


class Captions(Endpoint):
    videos: Location = Field(description="A video, a folder of videos or a glob.")
    frames: int = Field(4, ge=1, le=32, description="How many evenly spaced frames of each video are described.")
