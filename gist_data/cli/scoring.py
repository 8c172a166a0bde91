"""`evaluate`."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from gist_data.cli.boards import show_board
from gist_data.cli.common import DEFAULT_CONFIG, AsJson, show, show_json, show_table
from gist_data.cli.repeats import by_name
from gist_data.cli.setting_options import Given, takes_settings
from gist_data.errors import GistError, suggest


@takes_settings()
def evaluate(
    given: Given,
    data: Annotated[
        Path, typer.Argument(help="A release's folder, or a file in GISTBench's format.", show_default=False)
    ],
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A chat model's name, baseline/NAME or baseline/all. Repeat it for more."),
    ] = None,
    results: Annotated[
        Path, typer.Option(help="The folder for runs, replies and the leaderboard. An unfinished run resumes from it.")
    ] = Path("results"),
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.json", help="Also write the run here, as a baseline for `compare`.")
    ] = None,
    predictions: Annotated[
        Path | None,
        typer.Option(help="Score a JSON Lines file of answers that were made elsewhere. --model labels them."),
    ] = None,
    prompt: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="A file with your own prompt, which holds {history} and optionally {rule}. "
            "Repeat it to try every prompt on every model.",
        ),
    ] = None,
    real: Annotated[
        bool, typer.Option("--real", help="Score on the held-out users' real histories. The runs stay in .gist/real.")
    ] = False,
    config: Annotated[
        Path | None, typer.Option("--config", "-c", help="With --real, the project's config. [default: gist.toml]")
    ] = None,
    send_real_histories: Annotated[
        bool, typer.Option("--send-real-histories", help="With --real, allow sending histories to a model or a judge.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Estimate requests, tokens and cost, and send nothing.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Score models on a release or on a GISTBench file."""
    from gist_data.api.real_request import Real
    from gist_data.api.scoring import estimate_cost, named_models, score_models
    from gist_data.config import validated
    from gist_data.evaluation.settings import Settings
    from gist_data.evaluation.stored.folder import counting_as_attempt

    real_users = Real(config or DEFAULT_CONFIG, send_real_histories) if real else None
    prompts = list(dict.fromkeys(prompt or ()))
    with counting_as_attempt(
        real_users.folder(results) if real_users else results, None if dry_run else given.get("name")
    ):
        priced = [*(model or ()), given["judge"]]
        given["thresholds"] = by_name("--threshold", map(_threshold, given.get("thresholds", ())))
        given["prices"] = by_name("--price", (_price(entry, priced) for entry in given.get("prices", ())))
        if not real and (config or send_real_histories):
            raise GistError("-c and --send-real-histories belong to --real. Add that, or remove them.")
        variants = [given | {"prompt": path} for path in prompts] or [given]
        settings, *_ = [validated(Settings, variant, origin="evaluate") for variant in variants]
        models = named_models(model or [], settings, predictions)
        if out and max(len(models), len(prompts)) > 1:
            raise GistError("--out holds one run. Give one --model and one --prompt with it.")

    if dry_run:
        with contextlib.redirect_stdout(sys.stderr):
            costs = estimate_cost(data, models, settings, results, prompts=prompts, real=real_users)
        estimates = [estimate.document for estimate in costs]
        if as_json:
            show_json({"dry_run": True, "models": estimates})
        else:
            _show_estimates(estimates)
        return

    with contextlib.redirect_stdout(sys.stderr):  # what a user's function prints must not break --json
        scored = score_models(data, models, settings, results, out=out, prompts=prompts, real=real_users)
    if as_json:
        board = scored.board.document
        shared = {field: board[field] for field in ("ceiling", "settings", "notes")}
        if real:
            shared |= {"both_ways": board["both_ways"], "results": scored.results}
        show_json({"models": [row.document for row in scored.rows], **shared})
    else:
        show_board(scored.board)
        show(f"Leaderboard: {scored.results / 'leaderboard.html'}" + ("; keep it private" if real else ""))
    raise typer.Exit(0 if scored.is_usable else 1)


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
    rows = []
    for estimate in estimates:
        rows.append(_estimate_cells(estimate))
        if "judge" in estimate:
            rows.append(_estimate_cells(estimate["judge"], prefix="  judged by "))
    show_table(("model", "new requests", "tokens in", "tokens out", "cost"), rows)
    show("These are estimates, and nothing was sent. A model that reasons writes many more tokens.")


def _estimate_cells(estimate: dict[str, Any], prefix: str = "") -> list[Any]:
    cost = "no --price" if estimate["cost"] is None else f"{estimate['cost']:.4f}"
    return [prefix + estimate["model"], estimate["requests"], estimate["input_tokens"], estimate["output_tokens"], cost]
