"""The `gist-data` command."""

import atexit
import gc
import io
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from gist_data.cli import building, captions, leakage, monitoring, releases, results, scoring, sources, survey, ui
from gist_data.cli.repeats import StrictCommand
from gist_data.cli.setting_options import CommandWithSettings
from gist_data.display.progress import say
from gist_data.engine.memory import share_one_heap
from gist_data.errors import GistError, explain
from gist_data.version import __version__

_COMMANDS: tuple[Callable[..., None] | CommandWithSettings, ...] = (
    *(building.demo, sources.init, sources.preview, captions.caption, building.taxonomy, building.build),
    *(releases.verify, releases.diff, releases.export, scoring.evaluate),
    *(results.leaderboard, results.compare, results.explain, leakage.leakage, survey.survey),
    *(monitoring.rescore, monitoring.trend, monitoring.withdraw, ui.ui),
)


class _Commands(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        """Gives the chosen command its settings' options, which listing the commands does not need."""
        name, chosen, rest = super().resolve_command(ctx, args)
        for command in _COMMANDS:
            if isinstance(command, CommandWithSettings) and command.function.__name__ == name:
                alone = typer.Typer(add_completion=False, rich_markup_mode=None)
                alone.command(cls=StrictCommand)(command.with_options())
                return name, typer.main.get_command(alone), rest
        return name, chosen, rest


app = typer.Typer(
    cls=_Commands,
    help="Turn interaction logs into a private, validated benchmark of how well LLMs infer user interests.",
    epilog="The exit status is 0 on success, 1 if a check, gate or request failed, and 2 for bad usage or input.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in _COMMANDS:
    app.command(cls=StrictCommand)(command.for_listing() if isinstance(command, CommandWithSettings) else command)


@app.callback(invoke_without_command=True)
def _options(version: Annotated[bool, typer.Option("--version", help="Print gist-data's version.")] = False) -> None:
    if version:
        print(f"gist-data {__version__}")
        raise typer.Exit


def main() -> None:
    gc.set_threshold(200_000)  # the libraries make millions of objects that stay
    share_one_heap()
    atexit.register(gc.freeze)  # or Python walks every library's objects once more on its way out
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal that is not UTF-8
    try:
        app(prog_name="gist-data")
    except Exception as error:
        if not (message := explain(error)):
            raise
        say(f"Error: {message}", style="red")
        sys.exit(error.exit_status if isinstance(error, GistError) else 2)
