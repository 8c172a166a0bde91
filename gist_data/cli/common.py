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

ConfigPath = Annotated[Path, typer.Option("--config", "-c", help="The project's config file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as one JSON document.")]
ReleasePath = Annotated[Path, typer.Argument(metavar="RELEASE", help="A release's folder.", show_default=False)]
ResultsPath = Annotated[
    Path, typer.Argument(metavar="RESULTS", help="A folder that `evaluate` stored its runs in.", show_default=False)
]
Models = Annotated[
    list[str],
    typer.Option(
        metavar="NAME",
        help="A chat model's name, baseline/NAME or baseline/all. Repeat it for more.",
        show_default=False,
    ),
]
DEFAULT_CONFIG = Path("gist.toml")

# For `caption`, whose model is not part of an evaluation.
ApiKeyEnv = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="The environment variable that holds the server's API key. "
        "[default: OPENAI_API_KEY, for OpenAI and $OPENAI_BASE_URL]",
    ),
]
System = Annotated[Path | None, typer.Option(metavar="FILE", help="A file that holds a system prompt.")]
ExtraBody = Annotated[
    str | None,
    typer.Option(metavar="JSON", help="Fields to add to each request's body. A null removes one of gist-data's own."),
]
Headers = Annotated[
    list[str] | None,
    typer.Option(
        "--header", metavar="NAME=VALUE", help="An HTTP header to send with each request. Repeat it for more."
    ),
]
Timeout = Annotated[float, typer.Option(help="How many seconds a whole reply may take.")]


def _console() -> Console:
    """Output that goes to a file or a pipe gets a fixed width, so that tables are not folded."""
    console = Console(markup=False, highlight=False, emoji=False)
    if console.is_terminal:
        return console
    return Console(markup=False, highlight=False, emoji=False, width=200)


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
    """Returns the path relative to the working folder, where it lies inside that."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
