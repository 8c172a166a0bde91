"""`leakage`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gist_data.cli.common import AsJson, ReleasePath, show, show_json, show_table
from gist_data.cli.setting_options import Given, takes_settings


@takes_settings(
    "base_url", "api_key_env", "system", "extra_body", "headers", "chunk_size", "max_tokens", "concurrency", "timeout"
)
def leakage(
    given: Given,
    release: ReleasePath,
    model: Annotated[str | None, typer.Option(help="The name of the model to test, on a server.")] = None,
    weights: Annotated[
        str | None, typer.Option(metavar="MODEL", help="The model to test, as a folder or a name on Hugging Face.")
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(
            "--config", "-c", help="The project's config. It adds the tests that use the release's private twin."
        ),
    ] = None,
    questions: Annotated[int, typer.Option(min=1, help="How many questions of each kind are asked.")] = 200,
    pairs: Annotated[
        int, typer.Option(min=1, help="How many histories are compared with their unpublished twins.")
    ] = 100,
    results: Annotated[
        Path | None, typer.Option(help="A folder that keeps the replies, so that a run can resume.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Test whether a model has memorised a release."""
    from gist_data.api.leakage import check_leakage
    from gist_data.config import validated
    from gist_data.evaluation.settings import Settings

    result = check_leakage(
        release,
        validated(Settings, given, origin="leakage"),
        config=config,
        model=model,
        weights=weights,
        questions=questions,
        pairs=pairs,
        results=results,
    )
    if as_json:
        show_json(result)
    else:
        _show(result)
    has_failed = result["verdict"] == "inconclusive" and result["failed_requests"]
    raise typer.Exit(1 if result["verdict"] == "leaked" or has_failed else 0)


def _show(result: dict[str, Any]) -> None:
    rows = [
        [probe["name"], probe["asked"], probe["answered"], _finding(probe), f"{probe['corrected_p_value']:.3g}"]
        for probe in result["probes"]
    ]
    show_table(("probe", "asked", "answered", "result", "corrected p"), rows)
    show(f"Verdict: {result['verdict']}", style="bold")
    if result["verdict"] == "inconclusive":
        show("Too few questions could be asked or got a readable answer.")
    show(result["caveat"])


def _finding(probe: dict[str, Any]) -> str:
    if "difference" in probe:
        return "–" if probe["difference"] is None else f"public − twin = {probe['difference']:+.3f}"
    by_chance = f" ({probe['chance'] * probe['answered']:.0f} by chance)" if "chance" in probe else ""
    return f"{probe['correct']} correct{by_chance}"
