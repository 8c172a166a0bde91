"""`verify`, `diff` and `export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from gist_data.cli.common import AsJson, ReleasePath, show, show_json, show_table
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


def diff(old: ReleasePath, new: ReleasePath, as_json: AsJson = False) -> None:
    """Say what changed between two releases, and whether their scores are comparable."""
    from gist_data.release.diff import diff as compare
    from gist_data.release.read import Release

    result = compare(Release.open(old), Release.open(new))
    if as_json:
        return show_json(result)
    titles = (result["old"], result["new"])
    for section in ("settings", "sizes"):
        if result[section]:
            cells = (
                [name, *("–" if value is None else value if type(value) is int else str(value) for value in values)]
                for name, values in result[section].items()
            )
            show_table((section, *titles), cells)
        else:
            show(f"The {section} are the same.")
    taxonomy = result["taxonomy"]
    if taxonomy["same_categories"]:
        show(
            "Category ids mean the same in both."
            if taxonomy["same_ids"]
            else "The categories are the same, under other ids."
        )
        for kind, names in (
            ("Added", taxonomy["added"]),
            ("Removed", taxonomy["removed"]),
            ("Renamed", map(" → ".join, taxonomy["renamed"])),
        ):
            if listed := "; ".join(names):
                show(f"{kind}: {listed}")
    else:
        show("The taxonomies were made apart, so an id need not mean the same in both. Categories are matched by name.")
    for name, shift in result["mix"].items():
        show(f"The mix of {name} moved by {shift['total_variation']:.3f} (total variation).")
        if shift["largest"]:
            show_table(
                ("largest shifts", *titles),
                ([label, *(f"{share:.1%}" for share in shares)] for label, shares in shift["largest"].items()),
            )
    show(result["reason"], style="bold")


def export(
    release: ReleasePath,
    out: Annotated[Path, typer.Option(help="The folder to write.", show_default=False)],
    file_format: Annotated[Literal["gistbench"], typer.Option("--format")] = "gistbench",
    split: Literal["train", "validation", "test", "all"] = "all",
    as_json: AsJson = False,
) -> None:
    """Write data, oracle and taxonomy as GISTBench's own evaluator reads them."""
    from gist_data.release.export import export as write
    from gist_data.release.read import Release

    paths = write(Release.open(release), out, split=split)
    if as_json:
        return show_json({"format": file_format, "files": paths})
    show("\n".join(f"Wrote {path}" for path in paths))
    show(f"Run GISTBench through {paths[-1].name}: its own command cannot take these categories.")
