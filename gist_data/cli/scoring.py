"""`evaluate`, `leaderboard` and `leakage`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from gist_data.cli.boards import show_board
from gist_data.cli.common import AsJson, ReleasePath, show, show_json, show_table
from gist_data.errors import GistError, suggest

BaseUrl = Annotated[
    str | None,
    typer.Option(help="An OpenAI-compatible API, such as http://localhost:8000/v1. [default: $OPENAI_BASE_URL]"),
]
Concurrency = Annotated[int, typer.Option(help="Requests at once.")]
Timeout = Annotated[float, typer.Option(help="Seconds to wait for a reply.")]
ChunkSize = Annotated[
    int | None, typer.Option(help="Events in a request. [default: 500 under evidence, tags and probes; else 100]")
]
MaxTokens = Annotated[int, typer.Option(help="The longest reply.")]
ALL_BASELINES = "baseline/all"


def evaluate(
    data: Annotated[
        Path, typer.Argument(help="A release's folder, or a file in GISTBench's format.", show_default=False)
    ],
    model: Annotated[
        list[str],
        typer.Option(help=f"A model, baseline/NAME or {ALL_BASELINES}. Repeat it for more.", show_default=False),
    ],
    results: Annotated[Path, typer.Option(help="The folder for replies and verdicts. Running again resumes.")] = Path(
        "results"
    ),
    base_url: BaseUrl = None,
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
    threshold: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Changes the evidence rule, as in floor=0.1.")
    ] = None,
    oracle: Annotated[str | None, typer.Option(metavar="FILE|pooled", help="The oracle for --protocol paper.")] = None,
    taxonomy: Annotated[Path | None, typer.Option(help="Categories as CSV, for a GISTBench file.")] = None,
    embedding_model: Annotated[
        str | None, typer.Option(help="For the judge and the baselines. [default: the release's]")
    ] = None,
    k: Annotated[int, typer.Option("-k", help="Items retrieved in the future task.")] = 20,
    prompt: Annotated[Path | None, typer.Option(help="Your own prompt, with {history} and optionally {rule}.")] = None,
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
    from gist_data.config import validated
    from gist_data.evaluation.boards.publish import write_leaderboard
    from gist_data.evaluation.run import estimate_models, evaluate_models
    from gist_data.evaluation.settings import Settings
    from gist_data.evaluation.tasks import task_named

    given = {
        "task": task,
        "split": split,
        "n": n,
        "protocol": protocol,
        "judge": judge,
        "oracle": oracle,
        "taxonomy": taxonomy,
        "embedding_model": embedding_model,
        "k": k,
        "prompt": prompt,
        "chunk_size": chunk_size,
        "max_events": max_events,
        "keep": keep,
        "temperature": temperature,
        "top_p": top_p,
        "seed": seed,
        "max_tokens": max_tokens,
        "base_url": base_url,
        "judge_base_url": judge_base_url,
        "concurrency": concurrency,
        "timeout": timeout,
        "budget": budget,
        "thresholds": dict(map(_threshold, threshold or ())),
        "prices": dict(_price(entry, [*model, judge]) for entry in price or ()),
    }
    settings = validated(Settings, given, origin="evaluate")
    baselines = task_named(task).baselines
    names = [name for entry in model for name in (baselines if entry == ALL_BASELINES else [entry])]
    labels = [name for name in names if not name.startswith("baseline/")]
    if predictions and len(labels) != 1:
        raise GistError("--predictions needs one --model as its label, and the label may not start with baseline/.")
    models = {name: predictions if name in labels else None for name in names}

    if dry_run:
        estimates = [estimate.document for estimate in estimate_models(data, models, settings, results)]
        return show_json({"dry_run": True, "models": estimates}) if as_json else _show_estimates(estimates)
    runs = evaluate_models(data, models, settings, results)
    board = write_leaderboard(results)[runs[0].board_id]
    rows = list(map(board.row_of, runs))
    if as_json:
        shared = {name: board.document[name] for name in ("ceiling", "settings", "notes")}
        show_json({"models": [row.document for row in rows], **shared})
    else:
        show_board(board)
        show(f"Leaderboard: {results / 'leaderboard.html'}")
    raise typer.Exit(1 if any(row.errors for row in rows) else 0)


def leaderboard(
    results: Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.", show_default=False)],
    as_json: AsJson = False,
) -> None:
    """Rank and compare a results folder's models, and write its JSON, CSV and HTML page."""
    from gist_data.evaluation.boards.publish import leaderboard_document, write_leaderboard

    boards = write_leaderboard(results).values()
    if as_json:
        return show_json(leaderboard_document(boards))
    for board in boards:
        show_board(board, in_detail=True)
    show(f"Wrote {results / 'leaderboard.html'}, leaderboard.csv and leaderboard.json.")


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
