"""`verify`, `diff` and `export`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from gist_data.cli.common import AsJson, ReleasePath, show, show_json, show_table
from gist_data.cli.setting_options import Given, takes_settings
from gist_data.display.progress import warn
from gist_data.release import verify as checksums
from gist_data.release.manifest import known_weakness


def verify(release: ReleasePath, as_json: AsJson = False) -> None:
    """Check a release's files against its checksums."""
    result = checksums.verify(release)
    weakness = None if "manifest.json" in result.changed else known_weakness(release)
    if weakness:
        warn(weakness)
    if as_json:
        show_json({"ok": not result.problems, **vars(result), "warnings": [weakness] if weakness else []})
    else:
        show("\n".join(result.problems) or f"{release} is intact: all {result.files} files match their checksums.")
    raise typer.Exit(1 if result.problems else 0)


def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="The earlier release's folder.", show_default=False)],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The later release's folder.", show_default=False)],
    as_json: AsJson = False,
) -> None:
    """Say what changed between two releases, and whether their scores are comparable."""
    from gist_data.release.diff import diff as compare
    from gist_data.release.read import Release

    result = compare(Release.open(old), Release.open(new))
    if as_json:
        return show_json(result)
    titles = (result["old"], result["new"])
    for section in ("settings", "sizes"):
        if result[section]:
            show_table((section, *titles), ([name, *map(_cell, values)] for name, values in result[section].items()))
        else:
            show(f"The {section} that the releases state are the same.")
    _show_taxonomy_changes(result["taxonomy"])
    for name, shift in result["mix"].items():
        show(f"The mix of {name} moved by {shift['total_variation']:.3f} (total variation).")
        if shift["largest"]:
            show_table(
                ("largest shifts", *titles),
                ([label, *(f"{share:.1%}" for share in shares)] for label, shares in shift["largest"].items()),
            )
    show(result["reason"], style="bold")


@takes_settings("protocol", "prompt", "system", "event_template", "list_categories")
def export(
    given: Given,
    release: ReleasePath,
    out: Annotated[
        Path, typer.Option(help="The folder to write. For chat, it may be a .jsonl file.", show_default=False)
    ],
    file_format: Annotated[
        Literal["gistbench", "chat", "blind"],
        typer.Option(
            "--format",
            help="gistbench is for GISTBench's evaluator, chat has prompts and correct answers to fine-tune on, "
            "and blind is a copy without labels.",
        ),
    ] = "gistbench",
    split: Annotated[
        Literal["train", "validation", "test", "all"] | None,
        typer.Option(help="The split to export. [default: all, or train for chat]"),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Export a release for GISTBench's evaluator, for fine-tuning, or without its labels."""
    from gist_data.api.exporting import export_release

    paths = export_release(release, out, file_format, split, given)
    if as_json:
        return show_json({"format": file_format, "files": paths})
    show("\n".join(f"Wrote {path}" for path in paths))
    if file_format == "gistbench":
        show(f"Run GISTBench through {paths[-1].name}: its own command cannot take these categories.")


def _cell(value: Any) -> int | str:
    """Whole numbers stay numbers, so that the table groups their digits."""
    if value is None:
        return "–"
    if type(value) is int:
        return value
    return str(value)


def _show_taxonomy_changes(taxonomy: dict[str, Any]) -> None:
    if not taxonomy["same_categories"]:
        show("The taxonomies were made apart, so an id need not mean the same in both. Categories are matched by name.")
        return
    if taxonomy["same_ids"]:
        show("Category ids mean the same in both.")
    else:
        show("The categories are the same, under other ids.")
    renamed = [" → ".join(names) for names in taxonomy["renamed"]]
    for kind, names in (("Added", taxonomy["added"]), ("Removed", taxonomy["removed"]), ("Renamed", renamed)):
        if names:
            show(f"{kind}: {'; '.join(names)}")
