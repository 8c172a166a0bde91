"""`demo`, `build` and `taxonomy`."""

import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from gist_data.cli.boards import show_board
from gist_data.cli.common import DEFAULT_CONFIG, AsJson, ConfigPath, short, show, show_json, show_table
from gist_data.display.pages import window_in_words
from gist_data.display.progress import say, warn
from gist_data.errors import GistError


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="The folder to write the demo into.")] = Path("demo"),
    as_json: AsJson = False,
) -> None:
    """Simulate a video platform, build a release from its log, and score the baselines."""
    say(f"Simulating a short-video platform in {folder}")
    from gist_data.api.demo import run_demo

    made = run_demo(folder)
    if as_json:
        models = made.boards[0].document["models"]
        show_json(made.summary | {"results": made.results, "simulated_survey": made.survey, "models": models})
        return
    show()
    for board in made.boards:
        show_board(board)
    show(f"Survey:      {made.survey} is simulated, for trying `gist-data survey`")
    show(f"Leaderboard: {short(made.results / 'leaderboard.html')}")
    _show_release(made.summary)


def build(
    version: Annotated[str, typer.Option(help="The release's version, such as 1.0.0.", show_default=False)],
    config: ConfigPath = DEFAULT_CONFIG,
    window_start: Annotated[
        datetime.datetime | None,
        typer.Option(formats=["%Y-%m-%d"], help="The window's first day. It overrides window.start."),
    ] = None,
    send_real_histories: Annotated[
        bool,
        typer.Option("--send-real-histories", help="Let the validity audit send real histories to validity.models."),
    ] = False,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Compute every stage again, even if its inputs have not changed.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Build, check, audit and publish a release."""
    from gist_data.project.folders import Project

    project = Project.open(config)
    say(f"Building {project.config.name} {version}")
    from gist_data.api.building import run_build
    from gist_data.api.release_summary import release_summary
    from gist_data.project.request import Request

    if project.config.validity.models and not send_real_histories:
        warn(
            "validity.models are left out of the audit, since they would see real histories. "
            "Allow it with --send-real-histories."
        )
    request = Request(version, window_start.date() if window_start else None, send_real_histories)
    is_new = run_build(project, request, fresh=fresh)
    summary = release_summary(project, version, is_new=is_new)
    if as_json:
        show_json(summary)
    else:
        _show_release(summary)


def taxonomy(
    config: ConfigPath = DEFAULT_CONFIG,
    out: Annotated[
        Path | None, typer.Option(help="Write the categories to this CSV file, to edit and use as taxonomy.path.")
    ] = None,
    review: Annotated[
        Path | None,
        typer.Option(help="Write the most doubtful labels to this CSV file, to use as taxonomy.overrides."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite the files of --out and --review.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the categories that a build would use, without publishing anything."""
    from gist_data.api.categories import list_categories
    from gist_data.project.folders import Project

    for path in (out, review):
        if path and path.exists() and not force:
            raise GistError(f"{path} already exists. Choose another name, or overwrite it with --force.")
    if out and review and out.resolve() == review.resolve():
        raise GistError("--out and --review write different files. Give each its own name.")
    project = Project.open(config)
    categories = list_categories(project, out=out, review=review)
    if as_json:
        return show_json({"categories": categories})
    show_table(
        ("id", "name", "parent", "items", "sure"), (list(row.values()) for row in categories), text_columns=(1, 2)
    )
    if out and project.config.items.category:
        show(f"Wrote {out}. To rename or merge these categories, edit the column of items.category.")
    elif out:
        show(f"Wrote {out}. Rename, merge or delete its rows, then set taxonomy.path to it.")
    if review:
        show(f"Wrote {review}. Correct or blank the cells under 'category', then set taxonomy.overrides to it.")


def _show_release(summary: dict[str, Any]) -> None:
    counts, folder = summary["counts"], short(summary["release"])
    verdicts = ", ".join(f"{name} {verdict.replace('_', ' ')}" for name, verdict in summary["verdicts"].items())
    if "epsilon" in summary:
        show(f"Guarantee:   ε = {summary['epsilon']:g}, and {summary['total_epsilon']:g} for the project in all")
        show(f"Audits:      {short(summary['private_report'])} ({verdicts}); keep it private")
        show(f"Report:      {folder / 'report.html'}")
    else:
        show(f"Report:      {folder / 'report.html'} ({verdicts})")
    show(f"Sharing:     {summary['sharing']}")
    if opt_outs := summary["opt_outs"]:
        show(f"Opt-outs:    {opt_outs['listed']:,} ids listed, {opt_outs['matched']:,} matched")
    show(f"Window:      {window_in_words(summary['window'])}")
    sizes = ", ".join(f"{counts[name]:,} {name}" for name in ("histories", "events", "items"))
    show(f"Contents:    {sizes}, {counts['categories_with_items']:,} categories")
    show(f"Release:     {folder}" + ("" if summary["status"] == "published" else " is up to date"), style="bold")
