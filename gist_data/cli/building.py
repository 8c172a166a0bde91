"""`demo`, `build` and `taxonomy`."""

import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gist_data.cli.boards import show_board
from gist_data.cli.common import DEFAULT_CONFIG, AsJson, ConfigPath, short, show, show_json, show_table
from gist_data.display.pages import window_in_words
from gist_data.display.progress import say, warn
from gist_data.errors import GistError
from gist_data.storage.files import read_json, write_text

if TYPE_CHECKING:
    from gist_data.pipeline.project import Project

DEMO_VERSION = "1.0.0"


def demo(folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("demo"), as_json: AsJson = False) -> None:
    """Simulate a video platform, build a release from its log, and score the baselines."""
    say(f"Simulating a short-video platform in {folder}")
    from dagster_defs.launch import launch
    from gist_data.demo.platform import write_platform
    from gist_data.evaluation.boards.leaderboard import boards_of
    from gist_data.pipeline.build import Request
    from gist_data.pipeline.project import Project

    project = Project.open(write_platform(folder).config_path)
    summary = _summary(project, DEMO_VERSION, is_new=launch(project, Request(DEMO_VERSION), job="build_and_score"))
    results = project.results_folder(DEMO_VERSION)
    boards = boards_of(results)
    if as_json:
        return show_json(
            summary
            | {"results": results, "simulated_survey": folder / "survey.csv", "models": boards[0].document["models"]}
        )
    show()
    for board in boards:
        show_board(board)
    show(f"Survey:      {folder / 'survey.csv'} is simulated, for trying `gist-data survey`")
    show(f"Leaderboard: {short(results / 'leaderboard.html')}")
    _show_release(summary)


def build(
    version: Annotated[str, typer.Option(help="The release's version, such as 1.0.0.", show_default=False)],
    config: ConfigPath = DEFAULT_CONFIG,
    window_start: Annotated[
        datetime.datetime | None,
        typer.Option(formats=["%Y-%m-%d"], help="The window's first day, instead of window.start."),
    ] = None,
    send_real_histories: Annotated[
        bool,
        typer.Option("--send-real-histories", help="Let the validity audit send real histories to validity.models."),
    ] = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Compute every stage again.")] = False,
    as_json: AsJson = False,
) -> None:
    """Build, check, audit and publish a release."""
    from gist_data.pipeline.project import Project

    project = Project.open(config)
    say(f"Building {project.config.name} {version}")
    from gist_data.building import run_build
    from gist_data.pipeline.build import Request

    if project.config.validity.models and not send_real_histories:
        warn(
            "validity.models are left out of the audit, since they would see real histories. "
            "Allow it with --send-real-histories."
        )
    request = Request(version, window_start.date() if window_start else None, send_real_histories)
    summary = _summary(project, version, is_new=run_build(project, request, fresh=fresh))
    (show_json if as_json else _show_release)(summary)


def taxonomy(
    config: ConfigPath = DEFAULT_CONFIG,
    out: Annotated[Path | None, typer.Option(help="Also write it as CSV, to edit and name in taxonomy.path.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite that file.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the categories that a build would use, without publishing anything."""
    from gist_data.engine.warehouse import statement
    from gist_data.pipeline.build import Request, open_build
    from gist_data.pipeline.project import Project
    from gist_data.pipeline.public_inputs import with_origin
    from gist_data.pipeline.stages import STAGES
    from gist_data.taxonomy.tables import TAXONOMY_FILE

    if out and out.exists() and not force:
        raise GistError(f"{out} already exists. Choose another name, or overwrite it with --force.")
    project = Project.open(config)
    with open_build(project, Request(), STAGES) as opened:
        opened.ensure("categories")
        categories = opened.warehouse.arrow(statement("taxonomy/category_sizes")).to_pylist()
        if out:
            fit = opened.facts("noisy_items")["fit"] if opened.protection.is_guaranteed else None
            write_text(out, with_origin((project.work / TAXONOMY_FILE).read_text(encoding="utf-8"), fit))
    if as_json:
        return show_json({"categories": categories})
    show_table(
        ("id", "name", "parent", "items", "sure"), (list(row.values()) for row in categories), text_columns=(1, 2)
    )
    if out and project.config.items.category:
        show(f"Wrote {out}. To rename or merge these categories, edit the column of items.category.")
    elif out:
        show(f"Wrote {out}. Rename, merge or delete its rows, then set taxonomy.path to it.")


def _summary(project: "Project", version: str, *, is_new: bool) -> dict[str, Any]:
    """Under a guarantee, the verdicts are those of the private audits."""
    from gist_data.pipeline.records import PRIVATE_AUDIT, PRIVATE_REPORT, read_record
    from gist_data.release.sharing import sharing_of

    folder = project.release_folder(version)
    audit, manifest = (read_json(folder / f"{name}.json") for name in ("audit", "manifest"))
    guarantee, sharing = {}, sharing_of(audit["privacy"]).audience
    if "epsilon" in audit["privacy"]:
        private = project.records / version
        guarantee = {name: audit["privacy"][name] for name in ("epsilon", "delta", "total_epsilon")}
        guarantee["private_report"] = private / PRIVATE_REPORT
        audit = read_json(private / PRIVATE_AUDIT)
    record = read_record(project, version)
    return {
        "release": folder,
        "status": "published" if is_new else "up to date",
        "counts": manifest["counts"],
        "window": manifest["settings"]["window"],
        "verdicts": {name: own["verdict"] for name, own in audit.items() if name != "format_version"},
        "attack_auc": audit["privacy"]["attack_auc"],
        "sharing": sharing,
        "opt_outs": record and record.opt_outs,
        **guarantee,
    }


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
    show("Contents:    " + ", ".join(f"{counts[name]:,} {name}" for name in ("histories", "events", "categories")))
    show(f"Release:     {folder}" + ("" if summary["status"] == "published" else " is up to date"), style="bold")
