"""`init`, `preview` and `caption`."""

from pathlib import Path
from typing import Annotated

import typer

from gist_data.cli.common import (
    DEFAULT_CONFIG,
    AsJson,
    ConfigPath,
    ExtraBody,
    Headers,
    System,
    Timeout,
    show,
    show_json,
    show_table,
)
from gist_data.cli.outlook import show_outlook
from gist_data.display.progress import warn
from gist_data.errors import GistError
from gist_data.storage.files import write_text


def init(
    log: Annotated[
        str, typer.Argument(help="The log: a file, a folder, a quoted glob or a database's URL.", show_default=False)
    ],
    items: Annotated[
        str | None, typer.Option(metavar="FILE", help="The items' texts, unless the log has them.")
    ] = None,
    preset: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="amazon, gistbench, goodreads, kuairand, kuairec, mind, movielens, recbole or yelp."
        ),
    ] = None,
    config: ConfigPath = DEFAULT_CONFIG,
    encoding: Annotated[str, typer.Option(help="The text files' encoding.")] = "utf-8",
    table: Annotated[str | None, typer.Option(help="The log's table, in a database.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite the config.")] = False,
    as_json: AsJson = False,
) -> None:
    """Look at a log and write a config for it."""
    from gist_data.pipeline.affordable import add_guarantee
    from gist_data.sources.draft import draft_config

    if config.exists() and not force:
        raise GistError(f"{config} already exists. Choose another name with -c, or overwrite it with --force.")
    draft = draft_config(
        log, items, preset=preset, folder=config.absolute().parent, encoding=encoding, table_name=table
    )
    add_guarantee(draft, config.absolute().parent)
    write_text(config, draft.text)
    if as_json:
        return show_json({"config": config, "guesses": draft.guesses, "to_do": draft.to_do})
    show(f"Wrote {config}. It guessed:")
    show("\n".join(f"  {guess}" for guess in draft.guesses))
    for task in draft.to_do:
        warn(task)
    show(f"Check these, then run `gist-data preview{'' if config == DEFAULT_CONFIG else f' -c {config}'}`.")


def preview(config: ConfigPath = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Show how the log is read, with no embedding or synthesis."""
    from gist_data.pipeline.preview import preview as read
    from gist_data.pipeline.project import Project

    result = read(Project.open(config))
    if as_json:
        show_json(result)
    elif result["events_read"]:
        kept, catalogue = result["events_kept"], result["catalogue"]
        show(f"Rows read:    {result['events_read']:,}")
        show(f"Events kept:  {kept:,}, by {result['users']:,} users on {result['items']:,} items")
        screened = ", ".join(f"{kind.replace('_', ' ')} in {count:,}" for kind, count in catalogue["screened"].items())
        show(
            f"Catalogue:    {catalogue['items']:,} items in {catalogue['rows_read']:,} rows"
            + (screened and f"; screened out {screened}")
        )
        show(f"First text:   {(result['example_text'] or '')[:160]}")
        show(f"Join rate:    {result['join_rate'] or 0:.1%} of events have an item in the catalogue")
        if result["first_time"]:
            first, last = (result[end][:19].replace("T", " ") for end in ("first_time", "last_time"))
            show(f"Time span:    {first} to {last} UTC")
        if outside := result["files_outside_window"]:
            show(f"Not read:     {outside:,} files in partitions outside the window")
        show_outlook(result)
        show()
        show_table(
            ("signal", "events", "share"),
            ([name, count, f"{count / max(kept, 1):.1%}"] for name, count in result["signals"].items()),
        )
        if result["dropped"]:
            rows = ([reason, count, result["examples"].get(reason, "")] for reason, count in result["dropped"].items())
            show_table(("dropped as", "rows", "example"), rows, text_columns=(0, 2))
    for message in result["warnings"]:
        warn(message)
    if result["refusal"]:
        raise GistError(result["refusal"])


def caption(
    videos: Annotated[str, typer.Argument(help="A video, a folder of them or a quoted glob.", show_default=False)],
    model: Annotated[str, typer.Option(help="A vision model.", show_default=False)],
    base_url: Annotated[
        str, typer.Option(envvar="OPENAI_BASE_URL", help="Its OpenAI-compatible API.", show_default=False)
    ],
    out: Annotated[Path, typer.Option(help="JSON Lines with video_id, caption and hashtags.")] = Path("captions.jsonl"),
    frames: Annotated[int, typer.Option(help="Frames described in each video.")] = 4,
    concurrency: Annotated[int, typer.Option(help="Videos at once.")] = 4,
    timeout: Timeout = 300,
    max_tokens: Annotated[
        int | None, typer.Option(help="The longest reply. [default: 120, and then 4000 if that leaves no answer]")
    ] = None,
    system: System = None,
    extra_body: ExtraBody = None,
    headers: Headers = None,
    as_json: AsJson = False,
) -> None:
    """Caption videos with a vision model. Running it again resumes."""
    from gist_data.config import Captions, validated
    from gist_data.sources.captions import caption_videos

    given = {
        "videos": videos,
        "model": model,
        "base_url": base_url,
        "frames": frames,
        "concurrency": concurrency,
        "timeout": timeout,
        "max_tokens": max_tokens,
        "system": system and str(system),
        "extra_body": extra_body or {},
        "headers": headers or {},
    }
    run = caption_videos(validated(Captions, given, origin="caption"), out)
    for name, cause in run.broken.items():
        warn(f"{name} is left out: {cause}.")
    for name, cause in run.failed.items():
        warn(f"{name} has no caption yet: {cause}. Run the command again.")
    if not run.captioned and not run.failed:
        raise GistError("No video could be decoded. Check the files.")
    if as_json:
        show_json({"out": out, **vars(run)})
    elif run.captioned:
        show(
            f"Wrote {run.captioned:,} captions to {out}. "
            'Under [items], set path to it, id = "video_id" and text = ["caption"].'
        )
    raise typer.Exit(1 if run.failed else 0)
