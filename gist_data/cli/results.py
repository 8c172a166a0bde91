"""`leaderboard`, `compare` and `explain`."""

from typing import Annotated, Any

import typer

from gist_data.cli.boards import show_board
from gist_data.cli.common import AsJson, ResultsPath, show, show_json, show_table
from gist_data.display.pages import format_score

RunName = Annotated[str, typer.Argument(help="A run's label, or its file.", show_default=False)]


def leaderboard(results: ResultsPath, as_json: AsJson = False) -> None:
    """Rank and compare a results folder's models, and write its page and tables."""
    from gist_data.evaluation.boards.publish import leaderboard_document, write_leaderboard

    boards = write_leaderboard(results).values()
    if as_json:
        return show_json(leaderboard_document(boards))
    for board in boards:
        show_board(board, in_detail=True)
    show(f"Wrote {results / 'leaderboard.html'}, leaderboard.csv, leaderboard.json and scores.parquet.")


def compare(
    results: ResultsPath,
    base: RunName,
    new: RunName,
    margin: Annotated[
        float,
        typer.Option(
            help="A drop in score up to this passes. Without it, 0.05 must be ruled out.",
            show_default=False,
        ),
    ] = 0,
    as_json: AsJson = False,
) -> None:
    """Compare two runs, as Markdown. Exits 1 when NEW is worse or may be, or when either is incomplete."""
    from gist_data.evaluation.boards.compare import FAILING_VERDICTS, compare_runs

    comparison = compare_runs(results, base, new, margin)
    if as_json:
        show_json(comparison)
    else:
        show(comparison["markdown"].rstrip())
    raise typer.Exit(1 if comparison["verdict"] in FAILING_VERDICTS else 0)


def explain(
    results: ResultsPath,
    model: Annotated[str, typer.Option(metavar="LABEL", help="A run's label, or its file.", show_default=False)],
    history: Annotated[str, typer.Option(metavar="ID", help="A history's user_id.", show_default=False)],
    as_json: AsJson = False,
) -> None:
    """Show one history's events, a model's replies, each citation's verdict and the interests that it missed."""
    from gist_data.evaluation.boards.explain import explain_history

    found = explain_history(results, model, history.strip())
    if as_json:
        return show_json(found)
    if found["events"]:
        columns = ("item_id", "time", "signal", "category", "text")
        rows = ([event[name] or "" for name in columns] for event in found["events"])
        show_table(columns, rows, text_columns=range(len(columns)))
    else:
        show("This run holds no events, replies or citations for the history. Evaluate it again to get them.")
    for number, reply in enumerate(found["replies"], start=1):
        show(f"Reply {number}", style="bold")
        show(reply + "\n")
    for claim in found["claims"]:
        _show_claim(claim)
    for heading, name in (("Queries", "queries"), ("True interests", "oracle"), ("Missed", "missed")):
        if found[name]:
            show(f"{heading}: {'; '.join(found[name])}")
    parts = ", ".join(f"{name} {value:.2f}" for name, value in found["scores"].items() if value is not None)
    outcome = found["error"] or ", ".join(filter(None, [found["status"], parts]))
    show(f"Score of {found['model']} on {found['history']}: {format_score(found['score'])} ({outcome})", style="bold")


def _show_claim(claim: dict[str, Any]) -> None:
    notes = ["verified" if claim["verified"] else claim["reason"]]
    if claim["category"]:
        notes.append(f"in {claim['category']}")
    if claim["specificity"] is not None:
        notes.append(f"specificity {claim['specificity']:.2f}")
    if claim["read_as"] not in (None, claim["category"]):
        notes.append(f"the name reads as {claim['read_as']}")
    show(f"{claim['interest']}: {', '.join(notes)}", style="bold")
    for citation in claim["citations"]:
        show(f"  {citation['item_id']}  {citation['verdict']:<20}  {(citation['text'] or '')[:100]}")
    show()
