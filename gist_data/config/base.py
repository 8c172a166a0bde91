"""What all sections share, and the messages for a wrong setting."""

from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
)

from gist_data.errors import GistError, suggest

Model = TypeVar("Model", bound=BaseModel)


def beside_config(location: str, info: ValidationInfo) -> str:
    """Resolves a relative path, or that of an SQLite URL, against the config's folder."""
    if location.startswith("sqlite:///") and info.context:
        return f"sqlite:///{info.context['folder'] / location.removeprefix('sqlite:///')}"
    if "://" in location or location.startswith("${") or not info.context:
        return location
    return str(info.context["folder"] / Path(location).expanduser())


Location = Annotated[str, Field(min_length=1), AfterValidator(beside_config)]
Names = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


def validated(model: type[Model], values: dict[str, Any], *, origin: str, context: Any = None) -> Model:
    """Returns the model, or raises one error that names every wrong setting."""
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
        section = _section_at(model, keys[:-1])
        return f"'{setting}' is not a setting. {suggest(keys[-1], section.model_fields)}"
    message = problem["msg"].removeprefix("Value error, ")
    return f"{setting}: {message}." if setting else f"{message}."


def _section_at(model: type[BaseModel], keys: list[str]) -> type[BaseModel]:
    """Follows the keys down to a section's class, through annotations such as `X | None` and `list[X]`."""
    for key in keys:
        annotation: Any = model.model_fields[key].annotation
        arguments = get_args(annotation)
        model = arguments[0] if arguments else annotation
    return model
