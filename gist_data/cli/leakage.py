"""`leakage`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gist_data.cli.common import (
    AsJson,
    BaseUrl,
    ChunkSize,
    Concurrency,
    MaxTokens,
    ReleasePath,
    Timeout,
    show,
    show_json,
    show_table,
)


def leakage(
    release: ReleasePath,
    model: Annotated[str, typer.Option(help="The model under test.", show_default=False)],
    base_url: BaseUrl = None,
    config: Annotated[
        Path | None,
        typer.Option("--config", "-c", help="The release's project. Adds the test against its private twin."),
    ] = None,
    questions: Annotated[int, typer.Option(min=1, help="Questions of each kind.")] = 200,
    pairs: Annotated[int, typer.Option(min=1, help="Histories compared with their twins.")] = 100,
    results: Annotated[
        Path | None, typer.Option(help="A folder that keeps the replies, so that a run can resume.")
    ] = None,
    chunk_size: ChunkSize = None,
    max_tokens: MaxTokens = 4_000,
    concurrency: Concurrency = 8,
    timeout: Timeout = 300,
    as_json: AsJson = False,
) -> None:
    """Test whether a model has memorised a release."""
    from gist_data.config import validated
    from gist_data.evaluation.leakage.probes import probe_model
    from gist_data.evaluation.settings import Settings
    from gist_data.release.read import Release

    given = {
        "base_url": base_url,
        "chunk_size": chunk_size,
        "max_tokens": max_tokens,
        "concurrency": concurrency,
        "timeout": timeout,
    }
    opened, twin = Release.open(release), None
    if config:
        from gist_data.pipeline.project import Project
        from gist_data.pipeline.records import twin_of

        twin = twin_of(Project.open(config), opened)
    result = probe_model(
        opened,
        twin,
        model,
        validated(Settings, given, origin="leakage"),
        questions=questions,
        pairs=pairs,
        results=results,
    )
    if as_json:
        show_json(result)
    else:
        show_table(
            ("probe", "asked", "answered", "result", "corrected p"),
            (
                [probe["name"], probe["asked"], probe["answered"], _finding(probe), f"{probe['corrected_p_value']:.3g}"]
                for probe in result["probes"]
            ),
        )
        show(f"Verdict: {result['verdict']}", style="bold")
        if result["verdict"] == "inconclusive":
            show("Too few questions could be asked or got a readable answer.")
        show(result["caveat"])
    raise typer.Exit(1 if result["verdict"] == "leaked" else 0)


def _finding(probe: dict[str, Any]) -> str:
    if probe["name"] == "twin":
        return "–" if probe["difference"] is None else f"public − twin = {probe['difference']:+.3f}"
    by_chance = f" ({probe['chance'] * probe['answered']:.0f} by chance)" if "chance" in probe else ""
    return f"{probe['correct']} correct{by_chance}"
