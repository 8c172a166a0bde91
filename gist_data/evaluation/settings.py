"""The settings of an evaluation. `make docs` writes their help texts into docs/commands.md."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, AliasChoices, Field, FilePath, NonNegativeFloat, model_validator

from gist_data.config import ExtraBody, Headers, Section
from gist_data.config.endpoints import KeyVariable
from gist_data.errors import GistError
from gist_data.evaluation.event_template import checked_template
from gist_data.evaluation.placeholders import read_prompt
from gist_data.llm.cost import Price
from gist_data.storage.files import digest

EMBEDDING_JUDGE = "embedding"
JUDGED = "judged"
POOLED = "pooled"
SENSITIVE_SUBJECTS = ("health", "religion", "sexuality", "politics")
_IN_A_LABEL = {
    *("prompt", "chunk_size", "max_events", "keep", "temperature", "top_p", "seed", "max_tokens"),
    *("system", "extra_body", "headers", "list_categories", "notes_length", "event_template"),
}


@dataclass(frozen=True)
class Variant:
    """What a profiler was given, as its run records it, and where that differs from the defaults."""

    values: dict[str, Any]
    changes: list[str]


@dataclass(frozen=True)
class Option:
    """How a setting appears on the command line. Its name, type and default are the field's."""

    help: str
    flag: str | None = None  # where that is not the field's name with dashes
    metavar: str | None = None
    default_in_words: str | None = None  # where the field's default does not tell the whole story
    is_repeated: bool = False


def _names_a_function(reference: str) -> str:
    module, _, name = reference.partition(":")
    if not all(part.isidentifier() for part in (*module.split("."), *name.split("."))):
        raise ValueError(f"name a function as package.module:name, such as profiler:infer, and not as '{reference}'")
    return reference


FunctionName = Annotated[str, AfterValidator(_names_a_function)]


class Settings(Section):
    """Each option of `evaluate` is stated here, once. The commands make their options from these fields."""

    # The settings that only some tasks use.
    TASK_OPTIONS: ClassVar[tuple[str, ...]] = (
        *("protocol", "judge", "judge_base_url", "judge_api_key_env", "thresholds", "judge_system"),
        *("judge_extra_body", "judge_headers", "judge_max_tokens", "oracle", "taxonomy", "k", "max_events", "keep"),
        *("list_categories", "sensitive", "notes_length", "event_template", "parser"),
    )

    # What is measured. Runs that differ here are never ranked together.
    task: Annotated[str, Option("What the model is asked to do: interests, probes, future or stream.")] = "interests"
    split: Annotated[Literal["train", "validation", "test", "all"], Option("The split whose histories are scored.")] = (
        "test"
    )
    n: Annotated[
        int | None, Field(ge=1), Option("Score only this many histories. Every model gets the same ones.", "-n")
    ] = None
    protocol: Annotated[
        Literal["evidence", "judged", "tags", "strict", "paper"] | None,
        Option("How interests are scored.", default_in_words="the release's own, or evidence for a file"),
    ] = None
    judge: Annotated[
        str | Callable[..., Any],
        Option("What reads the interests' names: `embedding`, or a chat model. `judged` needs a chat model."),
    ] = EMBEDDING_JUDGE
    judge_system: Annotated[FilePath | None, Option("A file that holds the judge's system prompt.", metavar="FILE")] = (
        None
    )
    judge_extra_body: Annotated[ExtraBody, Option("Like --extra-body, for requests to the judge.", metavar="JSON")] = {}
    judge_max_tokens: Annotated[
        int | None, Field(ge=1), Option("The most tokens in a reply from the judge.", default_in_words="2000")
    ] = None
    thresholds: Annotated[
        dict[str, float],
        Option(
            "Change a threshold of the evidence rule, as in floor=0.1. Repeat it for more.",
            "--threshold",
            "NAME=VALUE",
            is_repeated=True,
        ),
    ] = {}
    oracle: Annotated[
        str | None,
        Option(
            "The true interests for --protocol paper: a file, or pooled from three or more models.",
            metavar="FILE|pooled",
        ),
    ] = None
    taxonomy: Annotated[FilePath | None, Option("A CSV file of categories, for data in GISTBench's format.")] = None
    embedding_model: Annotated[
        str | None,
        Option("The embedding model that the judge and the baselines use.", default_in_words="the release's"),
    ] = None
    k: Annotated[int, Field(ge=1, le=1_000), Option("How many items are retrieved in the future task.", "-k")] = 20

    # What is counted beside the score.
    sensitive: Annotated[
        list[Annotated[str, Field(pattern=r"\w", max_length=100)]] | None,
        Field(min_length=1, max_length=100),
        Option(
            "Count claims about this subject, and the release's excluded categories, as sensitive. Repeat it for more.",
            metavar="SUBJECT",
            default_in_words=", ".join(SENSITIVE_SUBJECTS),
        ),
    ] = None

    # What the model is given. Runs that differ here are rows of one table.
    function: Annotated[
        FunctionName | None,
        Option("Score your own Python function in place of --model. It may be async.", metavar="PACKAGE.MODULE:NAME"),
    ] = None
    prompt: Annotated[
        FilePath | None, Option("A file with your own prompt, which holds {history} and optionally {rule}.")
    ] = None
    event_template: Annotated[
        Annotated[str, Field(max_length=2_000), AfterValidator(checked_template)] | None,
        Option(
            "How each event is written in the prompt, using {item_id}, {signal}, {text} and {time}.", metavar="TEXT"
        ),
    ] = None
    parser: Annotated[
        str | Callable[[str], Any] | None,
        AfterValidator(lambda parser: _names_a_function(parser) if isinstance(parser, str) else parser),
        Option(
            "Your own function that turns a reply's text into an answer. No JSON schema is then sent.",
            metavar="PACKAGE.MODULE:NAME",
        ),
    ] = None
    list_categories: Annotated[
        bool | None,
        Option(
            "Whether {rule} in the prompt lists the categories.",
            "--list-categories/--no-list-categories",
            default_in_words="yes, except for older releases",
        ),
    ] = None
    chunk_size: Annotated[
        int | None,
        Field(ge=1),
        Option(
            "The most events in one request. A longer history is sent in parts.",
            default_in_words="500 under evidence, judged, tags and probes; otherwise 100",
        ),
    ] = None
    max_events: Annotated[int | None, Field(ge=1), Option("Show the model at most this many events.")] = None
    keep: Annotated[
        Literal["recent", "balanced"], Option("Whether --max-events keeps the latest events or a balance of topics.")
    ] = "recent"
    notes_length: Annotated[
        int, Field(ge=1), Option("In the stream task, cut a chat model's notes to this many characters.")
    ] = 2_000
    temperature: Annotated[float, Field(ge=0, le=2), Option("The model's sampling temperature.")] = 0.0
    top_p: Annotated[float | None, Field(gt=0, le=1), Option("The model's top_p, for nucleus sampling.")] = None
    seed: Annotated[int | None, Option("A sampling seed to send to the model's server.")] = None
    max_tokens: Annotated[
        int,
        Field(ge=1),
        Option(
            "The most tokens in a reply, including its reasoning.",
            default_in_words="4000, then 16000 if the reply is cut off",
        ),
    ] = 4_000
    system: Annotated[FilePath | None, Option("A file that holds a system prompt.", metavar="FILE")] = None
    extra_body: Annotated[
        ExtraBody,
        Option("Fields to add to each request's body. A null removes one of gist-data's own.", metavar="JSON"),
    ] = {}
    headers: Annotated[
        Headers,
        Option(
            "An HTTP header to send with each request. Repeat it for more.", "--header", "NAME=VALUE", is_repeated=True
        ),
    ] = Field({}, validation_alias=AliasChoices("headers", "header"))
    base_url: Annotated[
        str | None,
        Option(
            "The model's OpenAI-compatible API, such as http://localhost:8000/v1.", default_in_words="$OPENAI_BASE_URL"
        ),
    ] = None

    # How it is run.
    name: Annotated[
        str | None,
        Field(pattern=r"^\S([^\x00-\x1f]{0,198}\S)?$"),
        Option("A label for the run. A later run with the same label replaces it.", metavar="LABEL"),
    ] = None
    api_key_env: Annotated[
        KeyVariable | None,
        Option(
            "The environment variable that holds the server's API key.",
            metavar="NAME",
            default_in_words="OPENAI_API_KEY, for OpenAI and $OPENAI_BASE_URL",
        ),
    ] = None
    judge_base_url: Annotated[
        str | None, Option("The judge's OpenAI-compatible API.", default_in_words="--base-url")
    ] = None
    judge_api_key_env: Annotated[
        KeyVariable | None, Option("The environment variable that holds the judge's API key.", metavar="NAME")
    ] = None
    judge_headers: Annotated[
        Headers, Option("Like --header, for requests to the judge.", "--judge-header", "NAME=VALUE", is_repeated=True)
    ] = Field({}, validation_alias=AliasChoices("judge_headers", "judge_header"))
    repeats: Annotated[
        int, Field(ge=1, le=100), Option("Ask this many times for each history, to see how much a model varies.")
    ] = 1
    reuse_replies: Annotated[
        bool, Option("Score the replies that earlier runs stored, and ask the model only for what is missing.")
    ] = False
    concurrency: Annotated[
        int, Field(ge=1, le=512), Option("How many requests, or calls of a function, run at a time.")
    ] = 8
    timeout: Annotated[float, Field(gt=0), Option("How many seconds a whole reply may take.")] = 300
    prices: Annotated[
        dict[str, tuple[NonNegativeFloat, NonNegativeFloat]],  # by model, or under "*" for all
        Option(
            "The prices of a million input tokens and a million output tokens. Repeat it for each model.",
            "--price",
            "[MODEL=]IN,OUT",
            is_repeated=True,
        ),
    ] = {}
    budget: Annotated[
        float | None, Field(ge=0), Option("Stop once new requests have cost this much. It needs --price.")
    ] = None

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        if self.oracle and self.protocol != "paper":
            raise ValueError("--oracle belongs to --protocol paper; the others use the frozen oracle")
        if self.protocol == JUDGED and self.judge == EMBEDDING_JUDGE:
            raise ValueError(
                "--protocol judged needs --judge MODEL. With embeddings as its judge, clustering beats a good model"
            )
        if callable(self.judge) and self.protocol != JUDGED:
            raise ValueError('a function can judge only under protocol="judged"')
        for name in self.TASK_OPTIONS:
            if name.startswith("judge_") and getattr(self, name) and not self.judge_model:
                raise ValueError(f"{flag_of(name)} needs --judge MODEL")
        return self

    @property
    def judge_model(self) -> str | None:
        """Returns the judge's name where it is a chat model."""
        return self.judge if isinstance(self.judge, str) and self.judge != EMBEDDING_JUDGE else None

    def with_defaults_for(self, names: Iterable[str]) -> Self:
        return self.model_copy(update={name: Settings.model_fields[name].get_default() for name in names})

    def users_prompt(self) -> str | None:
        return read_prompt(self.prompt) if self.prompt else None

    def attempt_name(self, model: str) -> str:
        """Returns a stand-in for the run's label, which is not known until the data has been opened."""
        if self.name:
            return self.name
        changed = self.model_dump(mode="json", include=_IN_A_LABEL, exclude_defaults=True)
        if self.parser:
            changed["parser"] = getattr(self.parser, "__name__", str(self.parser))
        if changed:
            return f"{model} {digest(changed)[:12]}"
        return model

    def variant(
        self, *, template: str | None = None, chunk_size: int | None = None, usual_chunk_size: int = 100
    ) -> Variant:
        """`template` is a chat model's prompt, and `chunk_size` is given where it shapes what the profiler sees."""
        names = {"max_events", "keep"}
        if template is not None:
            names |= {"temperature", "top_p", "seed", "max_tokens"}
        values = self.model_dump(include=names)
        changed = self.model_dump(include=names, exclude_defaults=True)
        changes = [f"{name} {value}" for name, value in changed.items()]
        if chunk_size is not None:
            values["chunk_size"] = chunk_size
            if chunk_size != usual_chunk_size:
                changes.insert(0, f"chunk_size {chunk_size}")
        if template is not None:
            values["prompt"] = template
            if self.list_categories is not None:
                changes.append("categories listed" if self.list_categories else "categories not listed")
            if self.prompt:
                changes.append(f"prompt {digest(template)[:6]}")
        return Variant(values, changes)

    def price(self, model: str) -> Price | None:
        rates = self.prices.get(model) or self.prices.get("*")
        if rates is None and self.budget is not None:
            raise GistError(f"--budget needs a price for {model}. Add --price INPUT,OUTPUT, for a million tokens.")
        return Price(*rates) if rates else None


def option_of(name: str) -> Option:
    """Returns how a setting appears on the command line."""
    for entry in Settings.model_fields[name].metadata:
        if isinstance(entry, Option):
            return entry
    raise LookupError(f"The setting {name} has no Option")


def flag_of(name: str) -> str:
    """Of a pair of flags for yes and no, it returns the first."""
    return (option_of(name).flag or "--" + name.replace("_", "-")).partition("/")[0]
