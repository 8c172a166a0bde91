"""Writes docs/config.md from the config's models, and docs/commands.md from the commands. `make docs` runs it."""

import datetime
import json
import re
import types
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import jinja2
import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from gist_data.cli.app import app
from gist_data.config import Config, Endpoint, Source

_HERE = Path(__file__).parent
_SHARED_SETTINGS: dict[type[BaseModel], tuple[str, str]] = {
    Source: ("Reading a table", "These settings go in `[events]`, `[items]` and `[users]`."),
    Endpoint: (
        "Calling a model",
        "These settings go in `[captions]`, `[items.llm]`, `[taxonomy.llm]` and `[[validity.models]]`.",
    ),
}
_TYPE_NAMES = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    datetime.date: "date",
    list: "list of strings",
    dict: "table",
}
_BOUND_SIGNS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}

Row = tuple[str, ...]  # its first cell is a name, and its last is the description


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    rows: list[Row]
    usage: str = ""


def config_sections() -> list[Section]:
    """Settings that several sections inherit are listed once, at the end."""
    top_level = Section("Top level", "These settings go before the first section.", _setting_rows(Config))
    shared = [Section(title, text, _setting_rows(model)) for model, (title, text) in _SHARED_SETTINGS.items()]
    return [top_level, *_sections_in(Config), *shared]


def _sections_in(parent: type[BaseModel], prefix: str = "") -> Iterator[Section]:
    for name, field in parent.model_fields.items():
        model = _model_of(field)
        if not model:
            continue
        path, text = prefix + name, _described(prefix + name, field.description)
        inherited: set[str] = set()
        for base, (title, _) in _SHARED_SETTINGS.items():
            if issubclass(model, base):
                text += f" It takes the settings for [{title.lower()}](#{title.lower().replace(' ', '-')})."
                inherited = {
                    setting
                    for setting, shared in base.model_fields.items()
                    if shared.description == model.model_fields[setting].description
                }
        heading = f"`[[{path}]]`" if get_origin(field.annotation) is list else f"`[{path}]`"
        yield Section(heading, text, _setting_rows(model, f"{path}.", without=inherited))
        yield from _sections_in(model, f"{path}.")


def _model_of(field: FieldInfo) -> type[BaseModel] | None:
    """Returns the model of a field that is a section, an optional section or a list of sections."""
    for kind in (field.annotation, *get_args(field.annotation)):
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            return kind
    return None


def _setting_rows(model: type[BaseModel], prefix: str = "", *, without: set[str] | None = None) -> list[Row]:
    return [
        (
            f"`{prefix}{name}`",
            _type_name(field.annotation) + _bounds(field),
            _setting_default(field),
            _described(prefix + name, field.description),
        )
        for name, field in model.model_fields.items()
        if not _model_of(field) and name not in (without or ())
    ]


def _type_name(annotation: Any) -> str:
    origin = get_origin(annotation)
    if origin in (Union, types.UnionType, Annotated):
        return _type_name(get_args(annotation)[0])
    if origin is Literal:
        return " or ".join(f'`"{choice}"`' for choice in get_args(annotation))
    return _TYPE_NAMES[origin or annotation]


def _bounds(field: FieldInfo) -> str:
    return "".join(
        f", {sign} {getattr(constraint, bound):,}"
        for constraint in field.metadata
        for bound, sign in _BOUND_SIGNS.items()
        if hasattr(constraint, bound)
    )


def _setting_default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default is None:
        return "unset"
    return f"`{json.dumps(field.default)}`"


def command_sections() -> list[Section]:
    group: Any = typer.main.get_command(app)
    context = typer.Context(group)
    sections = []
    for name in group.commands:
        _, command, _ = group.resolve_command(context, [name])  # some commands get their options only when chosen
        arguments = [_argument_name(entry) for entry in command.params if entry.param_type_name == "argument"]
        rows = [_parameter_row(parameter, context) for parameter in command.params]
        usage = " ".join(["gist-data", name, *arguments, "[OPTIONS]"])
        sections.append(Section(name, _in_markdown(_described(name, command.help)), rows, usage))
    return sections


def _parameter_row(parameter: Any, context: typer.Context) -> Row:
    if parameter.param_type_name == "argument":
        name = _argument_name(parameter)
    else:
        name, _ = parameter.get_help_record(context)
    meaning, _, default_in_words = (parameter.help or "").removesuffix("]").partition("[default: ")
    default = _in_markdown(default_in_words)
    if parameter.required:
        default = f"`${parameter.envvar}`" if parameter.envvar else "required"
    elif parameter.default is not None and parameter.default is not False:
        default = f"`{parameter.default}`"
    return f"`{name}`", default, _in_markdown(_described(name, meaning.strip()))


def _argument_name(argument: Any) -> str:
    return argument.metavar or argument.name.upper()


def _in_markdown(help_text: str) -> str:
    """Sets options, placeholders, variables and URLs as code."""
    return re.sub(r"--[\w-]+|\{\w+\}|\[\[\w+\]\]|\$?\bOPENAI_\w+|http://\S+\w", r"`\g<0>`", help_text)


def _described(name: str, description: str | None) -> str:
    if not description:
        raise ValueError(f"{name} has no description. Give it one in the code.")
    return description


def _table(header: Row, rows: Sequence[Row]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (header, *rows)]
    lines.insert(1, "|" + "---|" * len(header))
    return "\n".join(lines)


def pages() -> dict[Path, str]:
    """Returns the text that each generated page should have. Raises a ValueError if anything lacks a description."""
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(_HERE), trim_blocks=True, keep_trailing_newline=True)
    return {
        _HERE.parent / name: templates.get_template(f"{name}.jinja").render(sections=sections, table=_table)
        for name, sections in (("config.md", config_sections()), ("commands.md", command_sections()))
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
