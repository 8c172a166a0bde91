"""The settings of an evaluation. docs/scoring.md explains them."""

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

    help: str = ""
    flag: str | None = None  # where that is not the field's name with dashes
    metavar: str | None = None
    default_in_words: str | None = None  # where the field's default does not tell the whole story
    is_repeated: bool = False


_SYSTEM = Option("A system prompt.", metavar="FILE")
_EXTRA_BODY = Option("Fields for each request's body. A null removes one of ours.", metavar="JSON")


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
    task: Annotated[str, Option("What the model is asked, such as interests, probes or future.")] = "interests"
    split: Literal["train", "validation", "test", "all"] = "test"
    n: Annotated[int | None, Field(ge=1), Option("Only this many histories, the same for every model.", "-n")] = None
    protocol: Annotated[
        Literal["evidence", "judged", "tags", "strict", "paper"] | None,
        Option("How interests are scored.", default_in_words="the release's; evidence for a file"),
    ] = None
    judge: Annotated[str | Callable[..., Any], Option("`embedding`, or a chat model, which `judged` needs.")] = (
        EMBEDDING_JUDGE
    )
    judge_system: Annotated[FilePath | None, _SYSTEM] = None
    judge_extra_body: Annotated[ExtraBody, _EXTRA_BODY] = {}
    judge_max_tokens: Annotated[
        int | None, Field(ge=1), Option("The judge's longest reply.", default_in_words="2000")
    ] = None
    thresholds: Annotated[
        dict[str, float],
        Option("Changes the evidence rule, as in floor=0.1.", "--threshold", "NAME=VALUE", is_repeated=True),
    ] = {}
    oracle: Annotated[str | None, Option("The oracle for --protocol paper.", metavar="FILE|pooled")] = None
    taxonomy: Annotated[FilePath | None, Option("Categories as CSV, for a GISTBench file.")] = None
    embedding_model: Annotated[
        str | None, Option("For the judge and the baselines.", default_in_words="the release's")
    ] = None
    k: Annotated[int, Field(ge=1, le=1_000), Option("Items retrieved in the future task.", "-k")] = 20

    # What is counted beside the score.
    sensitive: Annotated[
        list[Annotated[str, Field(pattern=r"\w", max_length=100)]] | None,
        Field(min_length=1, max_length=100),
        Option(
            "A subject whose claims are counted, beside the release's excluded categories. Repeat it for more.",
            metavar="SUBJECT",
            default_in_words=", ".join(SENSITIVE_SUBJECTS),
        ),
    ] = None

    # What the model is given. Runs that differ here are rows of one table.
    function: Annotated[
        FunctionName | None,
        Option("Your own function, in place of --model. It may be async.", metavar="PACKAGE.MODULE:NAME"),
    ] = None
    prompt: Annotated[FilePath | None, Option("Your own prompt, with {history} and optionally {rule}.")] = None
    event_template: Annotated[
        Annotated[str, Field(max_length=2_000), AfterValidator(checked_template)] | None,
        Option("An event's line in the prompt, from {item_id}, {signal}, {text} and {time}.", metavar="TEXT"),
    ] = None
    parser: Annotated[
        str | Callable[[str], Any] | None,
        AfterValidator(lambda parser: _names_a_function(parser) if isinstance(parser, str) else parser),
        Option(
            "Your own function from a reply's text to an answer. No JSON schema is sent.", metavar="PACKAGE.MODULE:NAME"
        ),
    ] = None
    list_categories: Annotated[
        bool | None,
        Option(
            "Whether {rule} in the prompt lists the categories.",
            "--list-categories/--no-list-categories",
            default_in_words="yes, but for an older release",
        ),
    ] = None
    chunk_size: Annotated[
        int | None,
        Field(ge=1),
        Option("Events in a request.", default_in_words="500 under evidence, judged, tags and probes; else 100"),
    ] = None
    max_events: Annotated[int | None, Field(ge=1), Option("Show the model at most this many events.")] = None
    keep: Annotated[Literal["recent", "balanced"], Option("Which events --max-events keeps.")] = "recent"
    notes_length: Annotated[
        int, Field(ge=1), Option("The characters that a chat model's notes are cut to, in the stream task.")
    ] = 2_000
    temperature: Annotated[float, Field(ge=0, le=2)] = 0.0
    top_p: Annotated[float | None, Field(gt=0, le=1)] = None
    seed: int | None = None
    max_tokens: Annotated[
        int,
        Field(ge=1),
        Option("The longest reply, with its reasoning.", default_in_words="4000, and 16000 where that cuts it"),
    ] = 4_000
    system: Annotated[FilePath | None, _SYSTEM] = None
    extra_body: Annotated[ExtraBody, _EXTRA_BODY] = {}
    headers: Annotated[Headers, Option("Repeat it for more.", "--header", "NAME=VALUE", is_repeated=True)] = Field(
        {}, validation_alias=AliasChoices("headers", "header")
    )
    base_url: Annotated[
        str | None,
        Option("An OpenAI-compatible API, such as http://localhost:8000/v1.", default_in_words="$OPENAI_BASE_URL"),
    ] = None

    # How it is run.
    name: Annotated[
        str | None,
        Field(pattern=r"^\S([^\x00-\x1f]{0,198}\S)?$"),
        Option("Labels the run. A later run with this name replaces it.", metavar="LABEL"),
    ] = None
    api_key_env: Annotated[
        KeyVariable | None,
        Option(
            "The variable that holds this server's key.",
            metavar="NAME",
            default_in_words="OPENAI_API_KEY, for OpenAI and $OPENAI_BASE_URL",
        ),
    ] = None
    judge_base_url: Annotated[str | None, Option("Where the judge is served.", default_in_words="--base-url")] = None
    judge_api_key_env: Annotated[
        KeyVariable | None, Option("The variable that holds the judge's key.", metavar="NAME")
    ] = None
    judge_headers: Annotated[Headers, Option(flag="--judge-header", metavar="NAME=VALUE", is_repeated=True)] = Field(
        {}, validation_alias=AliasChoices("judge_headers", "judge_header")
    )
    repeats: Annotated[
        int, Field(ge=1, le=100), Option("Ask this many times for each history, to see how much a model varies.")
    ] = 1
    reuse_replies: Annotated[
        bool, Option("Grade a finished run's stored replies, and ask only for what is missing.")
    ] = False
    concurrency: Annotated[int, Field(ge=1, le=512), Option("Requests, or calls of --function, at once.")] = 8
    timeout: Annotated[float, Field(gt=0), Option("Seconds to wait for a whole reply.")] = 300
    prices: Annotated[
        dict[str, tuple[NonNegativeFloat, NonNegativeFloat]],  # by model, or under "*" for all
        Option("The price of a million input and output tokens.", "--price", "[MODEL=]IN,OUT", is_repeated=True),
    ] = {}
    budget: Annotated[float | None, Field(ge=0), Option("Stop once new requests have cost this much.")] = None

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
    return Option()


def flag_of(name: str) -> str:
    """Of a pair of flags for yes and no, it returns the first."""
    return (option_of(name).flag or "--" + name.replace("_", "-")).partition("/")[0]
