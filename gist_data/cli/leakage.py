"""`leakage`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gist_data.cli.common import (
    ApiKeyEnv,
    AsJson,
    BaseUrl,
    ChunkSize,
    Concurrency,
    ExtraBody,
    Headers,
    MaxTokens,
    ReleasePath,
    System,
    Timeout,
    given_settings,
    show,
    show_json,
    show_table,
)
from gist_data.errors import GistError


def leakage(
    release: ReleasePath,
    model: Annotated[str | None, typer.Option(help="The model under test, on a server.")] = None,
    weights: Annotated[
        str | None, typer.Option(metavar="MODEL", help="The model under test, as a folder or a name on Hugging Face.")
    ] = None,
    base_url: BaseUrl = None,
    api_key_env: ApiKeyEnv = None,
    system: System = None,
    extra_body: ExtraBody = None,
    headers: Headers = None,
    config: Annotated[
        Path | None,
        typer.Option("--config", "-c", help="The release's project. Adds the tests against its private twin."),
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
    given = given_settings(locals())
    from gist_data.config import validated
    from gist_data.evaluation.leakage.verdict import probe_model
    from gist_data.evaluation.settings import Settings
    from gist_data.release.read import Release

    if not (model or weights):
        raise GistError("Name the model under test, with --model and --base-url or with --weights.")
    if weights and not config:
        raise GistError("--weights compares the release with its private twin. Name the release's project with -c.")
    opened, twin = Release.open(release), None
    if config:
        from gist_data.pipeline.project import Project
        from gist_data.pipeline.records import twin_of

        twin = twin_of(Project.open(config), opened)
    result = probe_model(
        opened,
        twin,
        validated(Settings, given, origin="leakage"),
        model=model,
        weights=weights,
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
    has_failed = result["verdict"] == "inconclusive" and result["failed_requests"]
    raise typer.Exit(1 if result["verdict"] == "leaked" or has_failed else 0)


def _finding(probe: dict[str, Any]) -> str:
    if "difference" in probe:
        return "–" if probe["difference"] is None else f"public − twin = {probe['difference']:+.3f}"
    by_chance = f" ({probe['chance'] * probe['answered']:.0f} by chance)" if "chance" in probe else ""
    return f"{probe['correct']} correct{by_chance}"
