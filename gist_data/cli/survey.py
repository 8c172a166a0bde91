"""`survey`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gist_data.cli.common import (
    DEFAULT_CONFIG,
    ApiKeyEnv,
    AsJson,
    BaseUrl,
    ChunkSize,
    Concurrency,
    ConfigPath,
    ExtraBody,
    Headers,
    MaxTokens,
    Models,
    Prompt,
    System,
    Timeout,
    given_settings,
    model_names,
    short,
    show,
    show_json,
    show_table,
)
from gist_data.display.pages import format_interval, format_score
from gist_data.errors import GistError


def survey(
    file: Annotated[Path, typer.Argument(help="A table with the columns user and interest.", show_default=False)],
    model: Models,
    config: ConfigPath = DEFAULT_CONFIG,
    send_real_histories: Annotated[
        bool, typer.Option("--send-real-histories", help="Let the users' real histories go to the models' server.")
    ] = False,
    n: Annotated[int | None, typer.Option("-n", help="Only this many users.")] = None,
    base_url: BaseUrl = None,
    api_key_env: ApiKeyEnv = None,
    system: System = None,
    extra_body: ExtraBody = None,
    headers: Headers = None,
    prompt: Prompt = None,
    chunk_size: ChunkSize = None,
    max_tokens: MaxTokens = 4_000,
    concurrency: Concurrency = 8,
    timeout: Timeout = 300,
    as_json: AsJson = False,
) -> None:
    """Check the oracle and the score against what your users say that they like."""
    given = given_settings(locals())
    from gist_data.config import validated
    from gist_data.evaluation.settings import Settings
    from gist_data.pipeline.build import Request, open_build
    from gist_data.pipeline.project import Project
    from gist_data.pipeline.stages import STAGES
    from gist_data.pipeline.survey import run_survey

    settings, models = validated(Settings, given, origin="survey"), model_names(model, "interests")
    if not send_real_histories and (served := [name for name in models if not name.startswith("baseline/")]):
        raise GistError(
            f"{served[0]} would be sent your users' real histories, without their ids or times. Allow that with "
            "--send-real-histories, or use --model baseline/all, which sends nothing."
        )
    with open_build(Project.open(config), Request(), STAGES) as build:
        result = run_survey(build, file, models, settings)
    (show_json if as_json else _show)(result)
    raise typer.Exit(1 if any(row["errors"] for row in result["models"]) else 0)


def _show(result: dict[str, Any]) -> None:
    def figure(value: float | None, interval: list[float] | None) -> str:
        return "–" if value is None else f"{format_score(value)} ({format_interval(interval)})"

    show_table(
        ("model", "score", "agreement with the user", "Spearman"),
        (
            [
                row["model"],
                *(figure(row[name], row[f"{name}_interval"]) for name in ("score", "agreement")),
                figure(row["spearman"], row["interval"]),
            ]
            for row in result["models"]
        ),
    )
    oracle = figure(result["oracle_agreement"], result["oracle_agreement_interval"])
    chance, score = format_score(result["oracle_agreement_by_chance"]), figure(result["spearman"], result["interval"])
    others = result["users_without_labelled_items"] + result["users_without_fitting_answer"]
    show(f"Oracle:   F1 {oracle} with what {result['users']:,} users said; {chance} by chance")
    chance = format_score(result["spearman_by_chance"])
    show(f"Score:    Spearman {score} with a profile's agreement, over users and models; {chance} by chance")
    show(
        f"Left out: {result['unmatched_answers']:,} of {result['answers']:,} answers fit no category; "
        f"{result['missing_users']:,} users are missing from the log's window; {others:,} more have nothing to compare"
    )
    show(f"Plot:     {short(result['page'])}; keep it private")
