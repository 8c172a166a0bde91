"""`init` and `preview`."""

import dataclasses
from typing import Annotated, Any

import typer

from gist_data.cli.common import DEFAULT_CONFIG, AsJson, ConfigPath, show, show_json, show_table
from gist_data.cli.outlook import show_outlook
from gist_data.display.progress import warn
from gist_data.errors import GistError
from gist_data.storage.files import write_text


def init(
    log: Annotated[
        str, typer.Argument(help="The log: a file, a folder, a quoted glob or a database's URL.", show_default=False)
    ],
    items: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The catalogue that holds the items' texts, unless the log has them."),
    ] = None,
    preset: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The layout of a public data set: "
            "amazon, gistbench, goodreads, kuairand, kuairec, mind, movielens, recbole or yelp.",
        ),
    ] = None,
    config: ConfigPath = DEFAULT_CONFIG,
    encoding: Annotated[str, typer.Option(help="The text files' encoding.")] = "utf-8",
    table: Annotated[str | None, typer.Option(help="The table that holds the log, if it is in a database.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite the config file if it exists.")] = False,
    as_json: AsJson = False,
) -> None:
    """Look at a log and write a config for it."""
    from gist_data.onboarding.affordable import add_guarantee
    from gist_data.onboarding.draft import draft_config

    if config.exists() and not force:
        raise GistError(f"{config} already exists. Choose another name with -c, or overwrite it with --force.")
    draft = draft_config(
        log, items, preset=preset, folder=config.absolute().parent, encoding=encoding, table_name=table
    )
    add_guarantee(draft, config.absolute().parent)
    write_text(config, draft.text)
    unused = [dataclasses.asdict(entry) for entry in draft.unused]
    if as_json:
        return show_json({"config": config, "guesses": draft.guesses, "to_do": draft.to_do, "unused": unused})
    show(f"Wrote {config}. It guessed:")
    show("\n".join(f"  {guess}" for guess in draft.guesses))
    _show_unused(unused)
    for task in draft.to_do:
        warn(task)
    option = "" if config == DEFAULT_CONFIG else f" -c {config}"
    show(f"Check these, then run `gist-data preview{option}`.")


def preview(config: ConfigPath = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Show how the log is read and what a build would make of it, without building."""
    from gist_data.onboarding.preview import preview as read
    from gist_data.project.folders import Project

    result = read(Project.open(config))
    if as_json:
        show_json(result)
    elif result["events_read"]:
        _show_totals(result)
        show_outlook(result)
        show()
        _show_tables(result)
    for message in result["warnings"]:
        warn(message)
    if result["refusal"]:
        raise GistError(result["refusal"])


def _show_totals(result: dict[str, Any]) -> None:
    show(f"Rows read:    {result['events_read']:,}")
    show(f"Events kept:  {result['events_kept']:,}, by {result['users']:,} users on {result['items']:,} items")
    show(f"Catalogue:    {_catalogue_in_words(result['catalogue'])}")
    show(f"First text:   {(result['example_text'] or '')[:160]}")
    show(f"Join rate:    {result['join_rate'] or 0:.1%} of events have an item in the catalogue")
    if result["first_time"]:
        first, last = (result[end][:19].replace("T", " ") for end in ("first_time", "last_time"))
        show(f"Time span:    {first} to {last} UTC")
    if opt_outs := result["opt_outs"]:
        show(f"Opt-outs:     {opt_outs['listed']:,} ids listed, {opt_outs['matched']:,} matched")
    if outside := result["files_outside_window"]:
        show(f"Not read:     {outside:,} files in partitions outside the window")


def _catalogue_in_words(catalogue: dict[str, Any]) -> str:
    words = f"{catalogue['items']:,} items in {catalogue['rows_read']:,} rows"
    if catalogue["private"]:
        words += f", {catalogue['private']:,} of them private"
    if catalogue["screened"]:
        screened = ", ".join(f"{kind.replace('_', ' ')} in {count:,}" for kind, count in catalogue["screened"].items())
        words += f"; screened out {screened}"
    return words


def _show_tables(result: dict[str, Any]) -> None:
    kept = max(result["events_kept"], 1)
    signals = ([name, count, f"{count / kept:.1%}"] for name, count in result["signals"].items())
    show_table(("signal", "events", "share"), signals)
    if result["dropped"]:
        dropped = ([reason, count, result["examples"].get(reason, "")] for reason, count in result["dropped"].items())
        show_table(("dropped as", "rows", "example"), dropped, text_columns=(0, 2))
    _show_unused(result["unused"])


def _show_unused(unused: list[dict[str, Any]]) -> None:
    rows = [
        [
            f"{entry['kind']} {entry['name']}",
            f"{entry['share']:.1%}",
            ", ".join(entry["values"]),
            "yes" if entry["concern"] else "",
        ]
        for entry in unused
    ]
    if rows:
        show_table(("not used", "of rows", "values", "needs a decision"), rows, text_columns=(0, 2, 3))
