"""`leaderboard`, `compare` and `explain`."""

from typing import Annotated

import typer

from gist_data.cli.boards import show_board
from gist_data.cli.common import AsJson, ResultsPath, show, show_json
from gist_data.cli.history import show_history
from gist_data.cli.repeats import by_name
from gist_data.errors import GistError


def leaderboard(results: ResultsPath, as_json: AsJson = False) -> None:
    """Rank the models in a results folder, and write the leaderboard's page and tables."""
    from gist_data.evaluation.boards.publish import leaderboard_document, write_leaderboard

    boards = write_leaderboard(results).values()
    if as_json:
        return show_json(leaderboard_document(boards))
    for board in boards:
        show_board(board, in_detail=True)
    show(f"Wrote {results / 'leaderboard.html'}, leaderboard.csv, leaderboard.json and scores.parquet.")


def compare(
    results: ResultsPath,
    base: Annotated[str, typer.Argument(help="The label or file of the run to compare against.", show_default=False)],
    new: Annotated[str, typer.Argument(help="The label or file of the run to test.", show_default=False)],
    margin: Annotated[
        float,
        typer.Option(
            help="The largest drop in score that passes. Without it, a drop of 0.05 must be ruled out.",
            show_default=False,
        ),
    ] = 0,
    gate: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[=RISE]",
            help="Also fail if this rate rises by more than RISE: sensitive, sensitive_without_evidence or invented. "
            "Repeat it for more.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Compare two runs, and print Markdown. Exit with 1 if NEW is or may be worse, or if a run is incomplete."""
    from gist_data.evaluation.boards.compare import FAILING_VERDICTS, compare_runs

    comparison = compare_runs(results, base, new, margin, by_name("--gate", map(_gate, gate or ())))
    if as_json:
        show_json(comparison)
    else:
        show(comparison["markdown"].rstrip())
    raise typer.Exit(1 if comparison["verdict"] in FAILING_VERDICTS else 0)


def _gate(entry: str) -> tuple[str, float]:
    name, _, rise = entry.partition("=")
    try:
        return name.strip(), float(rise or 0)
    except ValueError:
        raise GistError(f"--gate takes NAME or NAME=RISE, such as sensitive=0.02, and not '{entry}'.") from None


def explain(
    results: ResultsPath,
    model: Annotated[str, typer.Option(metavar="LABEL", help="A run's label, or its file.", show_default=False)],
    history: Annotated[str, typer.Option(metavar="ID", help="The history's user_id.", show_default=False)],
    as_json: AsJson = False,
) -> None:
    """Show one history's events, a model's replies, each citation's verdict and the interests that it missed."""
    from gist_data.evaluation.boards.explain import explain_history

    found = explain_history(results, model, history.strip())
    if as_json:
        return show_json(found)
    show_history(found)
