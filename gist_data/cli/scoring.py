"""`evaluate`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from gist_data.cli.boards import show_board
from gist_data.cli.common import (
    ApiKeyEnv,
    AsJson,
    BaseUrl,
    ChunkSize,
    Concurrency,
    ExtraBody,
    Headers,
    MaxTokens,
    Models,
    Prompt,
    System,
    Timeout,
    given_settings,
    model_names,
    show,
    show_json,
    show_table,
)
from gist_data.display.progress import warn
from gist_data.errors import GistError, suggest


def evaluate(
    data: Annotated[
        Path, typer.Argument(help="A release's folder, or a file in GISTBench's format.", show_default=False)
    ],
    model: Models,
    results: Annotated[Path, typer.Option(help="The folder for replies and verdicts. Running again resumes.")] = Path(
        "results"
    ),
    name: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Labels the run. A later run with this name replaces it.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.json", help="Also write the run here, as a baseline for `compare`.")
    ] = None,
    base_url: BaseUrl = None,
    api_key_env: ApiKeyEnv = None,
    system: System = None,
    extra_body: ExtraBody = None,
    headers: Headers = None,
    predictions: Annotated[
        Path | None, typer.Option(help="Answers made elsewhere, as JSON Lines. --model labels them.")
    ] = None,
    task: Annotated[
        str, typer.Option(help="What the model is asked, such as interests, probes or future.")
    ] = "interests",
    split: Literal["train", "validation", "test", "all"] = "test",
    n: Annotated[int | None, typer.Option("-n", help="Only this many histories, the same for every model.")] = None,
    protocol: Annotated[
        Literal["evidence", "tags", "strict", "paper"] | None,
        typer.Option(help="How interests are scored. [default: the release's; strict for a file]"),
    ] = None,
    judge: Annotated[str, typer.Option(help="`embedding`, or a chat model.")] = "embedding",
    judge_base_url: Annotated[str | None, typer.Option(help="Where the judge is served. [default: --base-url]")] = None,
    judge_api_key_env: Annotated[
        str | None, typer.Option(metavar="NAME", help="The variable that holds the judge's key.")
    ] = None,
    judge_system: System = None,
    judge_extra_body: ExtraBody = None,
    judge_headers: Annotated[list[str] | None, typer.Option("--judge-header", metavar="NAME=VALUE")] = None,
    judge_max_tokens: Annotated[int | None, typer.Option(help="The judge's longest reply. [default: 2000]")] = None,
    threshold: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Changes the evidence rule, as in floor=0.1.")
    ] = None,
    oracle: Annotated[str | None, typer.Option(metavar="FILE|pooled", help="The oracle for --protocol paper.")] = None,
    taxonomy: Annotated[Path | None, typer.Option(help="Categories as CSV, for a GISTBench file.")] = None,
    embedding_model: Annotated[
        str | None, typer.Option(help="For the judge and the baselines. [default: the release's]")
    ] = None,
    k: Annotated[int, typer.Option("-k", help="Items retrieved in the future task.")] = 20,
    prompt: Prompt = None,
    chunk_size: ChunkSize = None,
    max_events: Annotated[int | None, typer.Option(help="Show the model at most this many events.")] = None,
    keep: Annotated[Literal["recent", "balanced"], typer.Option(help="Which events --max-events keeps.")] = "recent",
    temperature: float = 0,
    top_p: float | None = None,
    seed: int | None = None,
    max_tokens: MaxTokens = 4_000,
    concurrency: Concurrency = 8,
    timeout: Timeout = 300,
    price: Annotated[
        list[str] | None, typer.Option(metavar="[MODEL=]IN,OUT", help="The price of a million input and output tokens.")
    ] = None,
    budget: Annotated[float | None, typer.Option(help="Stop once new requests have cost this much.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Estimate requests, tokens and cost, and send nothing.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Score models on a release or on a GISTBench file."""
    given = given_settings(locals())
    from gist_data.config import validated
    from gist_data.evaluation.boards.publish import write_leaderboard
    from gist_data.evaluation.run import estimate_models, evaluate_models
    from gist_data.evaluation.settings import Settings

    given["thresholds"] = dict(map(_threshold, threshold or ()))
    given["prices"] = dict(_price(entry, [*model, judge]) for entry in price or ())
    settings = validated(Settings, given, origin="evaluate")
    names = model_names(model, task)
    labels = [own for own in names if not own.startswith("baseline/")]
    if out and len(names) > 1:
        raise GistError("--out holds one run. Give one --model with it.")
    if predictions and len(labels) != 1:
        raise GistError("--predictions needs one --model as its label, and the label may not start with baseline/.")
    models = {own: predictions if own in labels else None for own in names}

    if dry_run:
        estimates = [estimate.document for estimate in estimate_models(data, models, settings, results)]
        return show_json({"dry_run": True, "models": estimates}) if as_json else _show_estimates(estimates)
    runs = evaluate_models(data, models, settings, results)
    board = write_leaderboard(results)[runs[0].board_id]
    rows = list(map(board.row_of, runs))
    if out and runs[0].is_complete:
        runs[0].write(out)
    elif out:
        warn(f"{out} is not written, since a baseline must be complete.")
    if as_json:
        shared = {field: board.document[field] for field in ("ceiling", "settings", "notes")}
        show_json({"models": [row.document for row in rows], **shared})
    else:
        show_board(board)
        show(f"Leaderboard: {results / 'leaderboard.html'}")
    raise typer.Exit(1 if any(row.unscored for row in rows) else 0)


def _threshold(entry: str) -> tuple[str, str]:
    name, _, value = entry.rpartition("=")
    if not name:
        raise GistError(f"--threshold takes NAME=VALUE, such as floor=0.1, and not '{entry}'.")
    return name.strip(), value


def _price(entry: str, models: list[str]) -> tuple[str, list[str]]:
    name, _, rates = entry.rpartition("=")
    if rates.count(",") != 1:
        raise GistError(f"--price takes two prices with decimal points, such as 0.4,1.6, and not '{entry}'.")
    if name and name not in models:
        raise GistError(f"--price names '{name}', which is no model of this run. {suggest(name, models)}")
    return name or "*", rates.split(",")


def _show_estimates(estimates: list[dict[str, Any]]) -> None:
    rows = [
        (prefix, own)
        for model in estimates
        for prefix, own in (("", model), ("  judged by ", model.get("judge")))
        if own
    ]
    show_table(
        ("model", "new requests", "tokens in", "tokens out", "cost"),
        (
            [
                prefix + own["model"],
                own["requests"],
                own["input_tokens"],
                own["output_tokens"],
                "no --price" if own["cost"] is None else f"{own['cost']:.4f}",
            ]
            for prefix, own in rows
        ),
    )
    show("These are estimates, and nothing was sent. A model that reasons writes many more tokens.")
