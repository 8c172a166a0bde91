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

    model: str
    base_url: str
    api_key_env: KeyVariable | None = Field(None, exclude=True)  # never recorded, in case it is the key itself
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
        """The model's name without the path or the organisation that a server may put before it."""
        return re.split(r"[/\\]", self.model.rstrip("/\\"))[-1]
