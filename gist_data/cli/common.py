"""Options and output that the commands share."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.table import Table

from gist_data.display.progress import printable

ConfigPath = Annotated[Path, typer.Option("--config", "-c", help="The project's config.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
ReleasePath = Annotated[Path, typer.Argument(metavar="RELEASE", help="A release's folder.", show_default=False)]
ResultsPath = Annotated[Path, typer.Argument(metavar="RESULTS", help="A results folder.", show_default=False)]
ALL_BASELINES = "baseline/all"
Models = Annotated[
    list[str], typer.Option(help=f"A model, baseline/NAME or {ALL_BASELINES}. Repeat it for more.", show_default=False)
]
Prompt = Annotated[Path | None, typer.Option(help="Your own prompt, with {history} and optionally {rule}.")]
BaseUrl = Annotated[
    str | None,
    typer.Option(help="An OpenAI-compatible API, such as http://localhost:8000/v1. [default: $OPENAI_BASE_URL]"),
]
ApiKeyEnv = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="The variable that holds this server's key. [default: OPENAI_API_KEY, for OpenAI and $OPENAI_BASE_URL]",
    ),
]
System = Annotated[Path | None, typer.Option(metavar="FILE", help="A system prompt.")]
ExtraBody = Annotated[
    str | None, typer.Option(metavar="JSON", help="Fields for each request's body. A null removes one of ours.")
]
Headers = Annotated[list[str] | None, typer.Option("--header", metavar="NAME=VALUE", help="Repeat it for more.")]
Concurrency = Annotated[int, typer.Option(help="Requests at once.")]
Timeout = Annotated[float, typer.Option(help="Seconds to wait for a whole reply.")]
ChunkSize = Annotated[
    int | None, typer.Option(help="Events in a request. [default: 500 under evidence, tags and probes; else 100]")
]
MaxTokens = Annotated[int, typer.Option(help="The longest reply, with its reasoning.")]
DEFAULT_CONFIG = Path("gist.toml")


def _console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    return console if console.is_terminal else Console(markup=False, highlight=False, emoji=False, width=200)


def show(text: str = "", style: str = "") -> None:
    _console().print(printable(text), style=style, soft_wrap=True)


def show_json(document: Any) -> None:
    print(json.dumps(document, indent=2, default=str))


def show_table(
    header: Sequence[str],
    rows: Iterable[Sequence[Any]],
    *,
    text_columns: Sequence[int] = (0,),
    footer: Sequence[str] = (),
) -> None:
    table = Table(box=box.SIMPLE, pad_edge=False, show_edge=False, padding=(0, 1, 0, 0), show_footer=bool(footer))
    for index, name in enumerate(header):
        justify: Any = "left" if index in text_columns else "right"
        table.add_column(printable(name), footer[index] if footer else "", justify=justify, overflow="fold")
    for row in rows:
        table.add_row(*(f"{cell:,}" if isinstance(cell, int) else printable(str(cell)) for cell in row))
    _console().print(table)
    show()


def short(path: Path) -> Path:
    """Relative to here, where that is shorter."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def given_settings(arguments: dict[str, Any]) -> dict[str, Any]:
    """Those of a command's arguments that are settings of an evaluation."""
    from gist_data.evaluation.settings import Settings

    return {name: value for name, value in arguments.items() if name in Settings.model_fields and value is not None}


def model_names(models: list[str], task: str) -> list[str]:
    from gist_data.evaluation.tasks import task_named

    baselines = task_named(task).baselines
    return list(dict.fromkeys(own for entry in models for own in (baselines if entry == ALL_BASELINES else [entry])))
