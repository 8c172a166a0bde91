"""The settings of a chat model."""

import json
import re
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    field_serializer,
)

from gist_data.config.base import Location, Section
from gist_data.credentials import masked, public_url


def _by_name(headers: Any) -> Any:
    """Parses headers written as NAME=VALUE or NAME: VALUE, as a command line gives them."""
    if not isinstance(headers, list | tuple | str):
        return headers
    entries = [headers] if isinstance(headers, str) else headers
    pairs = []
    for entry in entries:
        match = re.fullmatch(r"\s*([\w-]+)\s*[=:](.*)", str(entry), re.S)
        if not match:
            raise ValueError("write each header as NAME=VALUE")
        pairs.append((match[1], match[2]))
    names = [name.lower() for name, _ in pairs]
    repeated = [name for name in names if names.count(name) > 1]
    if repeated:
        raise ValueError(f"the header {repeated[0]} is given twice. Keep one")
    return dict(pairs)


def _from_json(body: Any) -> Any:
    try:
        return json.loads(body) if isinstance(body, str) else body
    except ValueError:
        raise ValueError("""write a JSON object, such as '{"reasoning_effort": "low"}'""") from None


def _leaves_our_fields(body: dict[str, Any]) -> dict[str, Any]:
    taken = [name for name in ("model", "messages", "stream") if body.get(name, False) is not False]
    if taken:
        raise ValueError(f"gist-data sets '{taken[0]}' itself. Remove it")
    try:
        json.dumps(body, allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError):
        raise ValueError("it holds a value that JSON cannot carry. Write that as text") from None
    return body


def _names_a_variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.A):
        raise ValueError("give the name of the environment variable that holds the key, and not the key itself")
    return name


KeyVariable = Annotated[str, AfterValidator(_names_a_variable)]
Headers = Annotated[dict[str, SecretStr], BeforeValidator(_by_name)]
ExtraBody = Annotated[dict[str, Any], BeforeValidator(_from_json), AfterValidator(_leaves_our_fields)]


class Endpoint(Section):
    """A chat model behind an OpenAI-compatible API."""

    model: str = Field(description="The model's name, as its server knows it.")
    base_url: str = Field(description="The URL of an OpenAI-compatible API, such as `http://localhost:8000/v1`.")
    # This is never recorded, in case it is the key itself.
    api_key_env: KeyVariable | None = Field(
        None, exclude=True, description="The name of the environment variable that holds this server's API key."
    )
    concurrency: int = Field(4, ge=1, le=512, description="How many requests are sent at a time.")
    timeout: float = Field(300, gt=0, description="How many seconds a whole reply may take.")
    max_tokens: int | None = Field(
        None,
        ge=1,
        description=(
            "The most tokens in a reply. If it is unset, the cap depends on the job, and a reply that is cut off "
            "before its answer is requested again with a higher cap. A cap that you set is never raised."
        ),
    )
    system: Location | None = Field(None, description="A file that holds a system prompt.")
    extra_body: ExtraBody = Field(
        {},
        description=(
            "Fields to add to the body of every request, such as `{top_k = 5}`. To remove one of gist-data's own "
            "fields, write the body as JSON in a string and give that field a null."
        ),
    )
    headers: Headers = Field(
        {}, description="HTTP headers for every request. `${NAME}` in a value is read from the environment."
    )

    @field_serializer("base_url", "extra_body")
    def _without_secrets(self, value: Any) -> Any:
        return public_url(value) if isinstance(value, str) else masked(value)

    @property
    def public_name(self) -> str:
        """The model's name without the path or the organisation that a server may put before it."""
        return re.split(r"[/\\]", self.model.rstrip("/\\"))[-1]
