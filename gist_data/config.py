"""`gist.toml`: every setting, its default and its bounds. docs/config.md explains them."""

import datetime
import json
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args
from zoneinfo import available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_serializer,
    field_validator,
    model_validator,
)

from gist_data.credentials import masked, public_url
from gist_data.errors import GistError, suggest
from gist_data.evidence import EvidenceRule
from gist_data.queries import with_full_paths

CONFIG_FORMAT = 1
DEFAULT_HISTORIES = 5_000
MAX_CATEGORIES = 2_000
MAX_SEGMENTS = 300
MAX_LABELLED_ITEMS = 2_000_000
DEFAULT_EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
LABELLING_EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L12-v2"  # for labels from embeddings; see docs/labels.md
MULTILINGUAL_EMBEDDING_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

LabelSource = Literal["column", "llm", "embedding"]
Model = TypeVar("Model", bound=BaseModel)


def _beside_config(location: str, info: ValidationInfo) -> str:
    if location.startswith("sqlite:///") and info.context:
        return f"sqlite:///{info.context['folder'] / location.removeprefix('sqlite:///')}"
    if "://" in location or location.startswith("${") or not info.context:
        return location
    return str(info.context["folder"] / Path(location).expanduser())


def _by_name(headers: Any) -> Any:
    """From NAME=VALUE or NAME: VALUE, as a command line gives them."""
    if not isinstance(headers, list | tuple | str):
        return headers
    entries = [headers] if isinstance(headers, str) else headers
    pairs = [re.fullmatch(r"\s*([\w-]+)\s*[=:](.*)", str(entry), re.S) for entry in entries]
    if not all(pairs):
        raise ValueError("write each header as NAME=VALUE")
    return {pair[1]: pair[2] for pair in pairs if pair}


def _from_json(body: Any) -> Any:
    try:
        return json.loads(body) if isinstance(body, str) else body
    except ValueError:
        raise ValueError("""write a JSON object, such as '{"reasoning_effort": "low"}'""") from None


def _leaves_our_fields(body: dict[str, Any]) -> dict[str, Any]:
    if taken := [name for name in ("model", "messages", "stream") if body.get(name, False) is not False]:
        raise ValueError(f"gist-data sets '{taken[0]}' itself. Remove it")
    try:
        json.dumps(body, allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError):
        raise ValueError("it holds a value that JSON cannot carry. Write that as text") from None
    return body


Location = Annotated[str, Field(min_length=1), AfterValidator(_beside_config)]
Headers = Annotated[dict[str, SecretStr], BeforeValidator(_by_name)]
ExtraBody = Annotated[dict[str, Any], BeforeValidator(_from_json), AfterValidator(_leaves_our_fields)]
Names = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Endpoint(Section):
    """A chat model behind an OpenAI-compatible API."""

    model: str
    base_url: str
    concurrency: int = Field(4, ge=1, le=512)
    timeout: float = Field(300, gt=0)
    max_tokens: int | None = Field(None, ge=1)
    system: Location | None = None  # a file
    extra_body: ExtraBody = {}
    headers: Headers = {}

    @field_serializer("base_url", "extra_body")
    def _without_secrets(self, value: Any) -> Any:
        return public_url(value) if isinstance(value, str) else masked(value)

    @property
    def public_name(self) -> str:
        """Without the path or the organisation, which a server may use as part of the name."""
        return re.split(r"[/\\]", self.model.rstrip("/\\"))[-1]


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
        return path and public_url(path)


class Events(Source):
    path: Location
    user: str
    item: str
    time: str | None = None
    time_format: str | None = None
    timezone: str = "UTC"
    exclude_users: Location | None = None
    max_bad_share: float = Field(0.05, ge=0, le=1)

    @field_validator("timezone")
    @classmethod
    def _is_known_zone(cls, zone: str) -> str:
        if zone != "UTC" and zone not in available_timezones():
            raise ValueError(f"'{zone}' is no time zone. Use a name such as 'Europe/Berlin'")
        return zone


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
    fillers: Names = []
    deny: Names = []
    max_characters: int = Field(1_000, ge=20, le=100_000)
    min_viewers: int = Field(5, ge=3)
    style: Literal["text", "hashtags"] = "text"
    llm: Endpoint | None = None


class Users(Source):
    path: Location
    id: str | None = None
    segment: str
    segments: Names | None = Field(None, min_length=1, max_length=MAX_SEGMENTS)


class Captions(Endpoint):
    videos: Location
    frames: int = Field(4, ge=1, le=32)


class Embedding(Section):
    model: str = DEFAULT_EMBEDDING_MODEL
    precision: Literal["fp32", "bf16", "int8"] = "fp32"

    @field_validator("model")
    @classmethod
    def _folder_beside_config(cls, model: str, info: ValidationInfo) -> str:
        folder = _beside_config(model, info)
        return folder if Path(folder).is_dir() else model


class TaxonomySettings(Section):
    categories: int | None = Field(None, ge=2, le=MAX_CATEGORIES)
    path: Location | None = None
    keep: str | None = None
    min_fit: float = Field(0.15, ge=-1, le=1)
    stop_words: Names = []
    llm: Endpoint | None = None
    label_items: int | None = Field(None, ge=1, le=MAX_LABELLED_ITEMS)


class Window(Section):
    days: int = Field(30, ge=1, le=3_660)
    align: Literal["calendar", "user"] = "calendar"
    start: datetime.date | None = None
    next: bool = False

    @model_validator(mode="after")
    def _start_is_a_calendar_date(self) -> Self:
        if self.start and self.align == "user":
            raise ValueError('start needs align = "calendar". Remove one of them')
        return self


class Panels(Section):
    control: float = Field(0.2, ge=0.01, le=0.5)
    reference: float = Field(0.1, ge=0, le=0.4)  # does nothing; configs that set it go on working


class Cohorts(Section):
    min_users: int = Field(10, ge=10)
    min_events: int = Field(10, ge=1)
    histories: int = Field(1, ge=1, le=100)
    max_histories: int | None = Field(None, ge=1, le=1_000_000)

    @model_validator(mode="after")
    def _one_cohort_fits(self) -> Self:
        if self.max_histories and self.max_histories < self.histories:
            raise ValueError("max_histories is below histories, which one cohort gives. Raise it")
        return self


class Splits(Section):
    train: float = Field(0.2, ge=0, le=0.9)
    validation: float = Field(0.1, ge=0, le=0.9)

    @model_validator(mode="after")
    def _leaves_a_test_split(self) -> Self:
        if self.train + self.validation > 0.95:
            raise ValueError("train and validation may add up to 0.95 at most. Lower them")
        return self


class Privacy(Section):
    exclude_categories: Names = []
    block_inconclusive: bool = False
    epsilon: float | None = Field(None, ge=0.01, le=100)
    delta: float = Field(1e-6, ge=1e-15, le=1e-3)
    budget: float | None = Field(None, gt=0, allow_inf_nan=False)

    @model_validator(mode="after")
    def _suits_a_guarantee(self) -> Self:
        if self.budget and not self.epsilon:
            raise ValueError("budget limits the fits of privacy.epsilon. Set that too")
        if self.epsilon and self.block_inconclusive:
            raise ValueError(
                "block_inconclusive cannot go with epsilon, since a refusal would tell of real users. Remove it"
            )
        return self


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

    @property
    def label_source(self) -> LabelSource:
        return "column" if self.items.category else "llm" if self.taxonomy.label_items else "embedding"

    @property
    def log_holds_items(self) -> bool:
        return not (self.items.path or self.captions)

    @field_validator("name")
    @classmethod
    def _names_a_folder(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w.-]{0,63}", name):
            raise ValueError("it names a folder, so use up to 64 letters, digits, '.', '_' and '-'")
        return name

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        given = {
            "taxonomy.path": self.taxonomy.path,
            "taxonomy.categories": self.taxonomy.categories,
            "items.category": self.items.category,
        }
        if len(sources := [name for name, value in given.items() if value]) > 1:
            raise ValueError(f"{' and '.join(sources)} each decide the categories. Keep one")
        if self.items.parent and not self.items.category:
            raise ValueError("items.parent names the parents of items.category. Set that too")
        if self.taxonomy.label_items and not self.taxonomy.llm:
            raise ValueError("taxonomy.label_items needs a model. Add [taxonomy.llm], with model and base_url")
        if not self.events.time and (self.window.next or self.window.start):
            raise ValueError("window.start and window.next need a time column. Set events.time")
        if self.captions and self.items.path:
            raise ValueError("[captions] and items.path each supply the items. Keep one")
        names_the_log = (self.items.path, self.items.table) == (self.events.path, self.events.table)
        has_two_queries = self.items.query and self.events.query  # a database's URL stands for many tables
        if self.privacy.epsilon and (self.log_holds_items or (names_the_log and not has_two_queries)):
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
    if isinstance(version := document.get("format_version"), int) and version > CONFIG_FORMAT:
        raise GistError(f"{path} has format version {version}, which is newer than this gist-data. Upgrade gist-data.")
    return validated(Config, document, origin=str(path), context={"folder": path.absolute().parent})


def validated(model: type[Model], values: dict[str, Any], *, origin: str, context: Any = None) -> Model:
    """The model, or one error that names every wrong setting."""
    try:
        return model.model_validate(values, context=context)
    except ValidationError as error:
        # A misspelt key also shows as a missing one, so it goes first.
        problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise GistError(f"{origin}: " + " ".join(_explain(model, problem) for problem in problems)) from None


def _explain(model: type[BaseModel], problem: Any) -> str:
    keys = [key for key in problem["loc"] if isinstance(key, str)]
    setting = ".".join(keys)
    if problem["type"] == "missing":
        return f"'{setting}' is missing."
    if problem["type"] == "extra_forbidden":
        for key in keys[:-1]:
            annotation: Any = model.model_fields[key].annotation
            model = next(iter(get_args(annotation)), annotation)
        return f"'{setting}' is not a setting. {suggest(keys[-1], model.model_fields)}"
    message = problem["msg"].removeprefix("Value error, ")
    return f"{setting}: {message}." if setting else f"{message}."
