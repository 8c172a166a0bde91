"""The settings that a stage declares, by dotted names such as `window.days`.

A stage sees no others. So it cannot come to depend on a setting whose change would not make it run again.
"""

from collections.abc import Collection
from typing import Any, TypeVar

from pydantic import BaseModel

from gist_data.config import Config, Endpoint
from gist_data.llm.target import Target

Model = TypeVar("Model", bound=BaseModel)

# Every stage sees these. They say where things are or how the work is run. Files count by their contents instead.
_SHAPE_NO_RESULT = (
    *("name", "engine", "events.path", "events.exclude_users", "items.path", "users.path", "captions.videos"),
    *("taxonomy.path", "taxonomy.keep"),
)


def all_of(section: str, model: type[BaseModel], *, but: Collection[str] = ()) -> tuple[str, ...]:
    """The names of a section's settings. One that is added later is then declared too."""
    names = (f"{section}.{field}" for field in model.model_fields if field not in but)
    return tuple(name for name in names if name not in _SHAPE_NO_RESULT)


def only(config: Config, names: Collection[str]) -> Config:
    """A copy of the config in which reading any other setting raises an AttributeError."""
    return _with_only(config, {*names, *_SHAPE_NO_RESULT})


def values_of(config: Config, names: Collection[str]) -> dict[str, Any]:
    """The settings as JSON can hold them, for a fingerprint."""
    values = {}
    for name in names:
        value: Any = config
        for field in name.split("."):
            value = None if value is None else getattr(value, field)
        values[name] = _comparable(value)
    return values


def model_of(endpoint: Endpoint) -> Any:
    """The part of an endpoint that can change a result."""
    target = Target(endpoint)
    return endpoint.model, target.public_url, endpoint.max_tokens, target.additions


def _comparable(value: Any) -> Any:
    if isinstance(value, Endpoint):
        return model_of(value)
    if isinstance(value, BaseModel):
        return value.model_dump()
    return value


def _with_only(model: Model, names: set[str]) -> Model:
    copy = model.model_copy()
    for field, value in model:
        if field in names:
            continue
        names_within = {name.removeprefix(f"{field}.") for name in names if name.startswith(f"{field}.")}
        if not names_within:
            del vars(copy)[field]
        elif value is not None:
            vars(copy)[field] = _with_only(value, names_within)
    return copy
