"""`rescore`, `trend` and `withdraw`."""

import contextlib
import sys
from typing import Annotated, Any

import typer

from gist_data.cli.boards import show_board
from gist_data.cli.common import DEFAULT_CONFIG, AsJson, ConfigPath, short, show, show_json, show_table
from gist_data.display.pages import format_score
from gist_data.display.progress import say

_MARKS = {"worse": " !", "not_comparable": " *"}


def rescore(
    config: ConfigPath = DEFAULT_CONFIG,
    version: Annotated[
        str | None, typer.Option(help="The version of the release to score. [default: the newest]")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score the baselines and the config's [[models]] on a release."""
    from gist_data.api.monitoring import rescore_release
    from gist_data.project.folders import Project

    project = Project.open(config)
    with contextlib.redirect_stdout(sys.stderr):  # what a user's function prints must not break --json
        scored = rescore_release(project, version)
    results = project.results_folder(scored.version)
    if as_json:
        show_json({"version": scored.version, "results": results, "models": scored.rows, "failures": scored.failures})
    else:
        for board in scored.boards:
            show_board(board)
        for row in scored.rows:
            if (change := row["change"]) and not row["label"].startswith("baseline/"):
                _show_change(row["label"], change["verdict"], change["reason"])
        show(f"Leaderboard: {short(results / 'leaderboard.html')}")
    for name, cause in scored.failures.items():
        say(f"Error: {name} is not scored. {cause}", style="red")
    raise typer.Exit(1 if scored.failures else 0)


def trend(config: ConfigPath = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Show each model's score over the releases, and write an HTML page of the trend."""
    from gist_data.api.monitoring import written_trend
    from gist_data.monitoring.budget import budget_in_words
    from gist_data.monitoring.page import findings_in
    from gist_data.project.folders import Project

    document, page = written_trend(Project.open(config))
    if as_json:
        return show_json(document | {"page": page})
    cells = {name: {entry["version"]: _cell(entry) for entry in line} for name, line in document["models"].items()}
    rows = ([version, *(line.get(version, "–") for line in cells.values())] for version in document["versions"])
    show_table(("release", *cells), rows, text_columns=range(len(cells) + 1))
    for finding in findings_in(document):
        opening = f"{_MARKS.get(finding.verdict, '')} {finding.version}, {', '.join(finding.names)}"
        _show_change(opening.strip(), finding.verdict, finding.reason)
    if document["budget"]:
        show(budget_in_words(document["budget"]))
    show(f"Trend: {short(page)}")


def withdraw(
    version: Annotated[
        str, typer.Argument(metavar="VERSION", help="The version of the release to remove.", show_default=False)
    ],
    config: ConfigPath = DEFAULT_CONFIG,
    force: Annotated[
        bool, typer.Option("--force", help="Withdraw it even if a model on another machine has seen it.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Remove a release that was never given out, so that later releases are audited without it."""
    from gist_data.project.folders import Project
    from gist_data.project.withdrawal import withdraw_version

    withdrawal = withdraw_version(Project.open(config), version, force=force)
    if as_json:
        return show_json(vars(withdrawal))
    show(f"Version {version} {'was already' if withdrawal.was_already_withdrawn else 'is'} withdrawn.", style="bold")
    show("Later releases are audited without it, so delete any copy of it. Its version is not used again.")
    if withdrawal.results:
        show(f"Its results are now private, in {short(withdrawal.results)}.")
    if withdrawal.total_epsilon is not None:
        show(f"Its charge stays in the ledger, whose total is ε = {withdrawal.total_epsilon:.2f}.")


def _cell(entry: dict[str, Any]) -> str:
    low, high = entry["score_interval"]
    mark = _MARKS.get(entry["change"]["verdict"], "") if entry["change"] else ""
    return f"{format_score(entry['score'])} ±{(high - low) / 2:.3f}{mark}"


def _show_change(subject: str, verdict: str, reason: str) -> None:
    show(f"{subject}: {verdict.replace('_', ' ')}. {reason}", style="bold red" if verdict == "worse" else "")
