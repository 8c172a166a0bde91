"""`survey`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gist_data.cli.common import DEFAULT_CONFIG, AsJson, ConfigPath, Models, short, show, show_json, show_table
from gist_data.cli.setting_options import Given, takes_settings
from gist_data.display.pages import format_interval, format_score


@takes_settings(
    *("base_url", "api_key_env", "system", "extra_body", "headers", "prompt", "chunk_size", "max_tokens"),
    *("reuse_replies", "concurrency", "timeout", "protocol", "list_categories", "judge", "judge_base_url"),
    *("judge_api_key_env", "judge_system", "judge_extra_body", "judge_headers", "judge_max_tokens"),
)
def survey(
    given: Given,
    file: Annotated[Path, typer.Argument(help="A table with the columns user and interest.", show_default=False)],
    model: Models,
    config: ConfigPath = DEFAULT_CONFIG,
    send_real_histories: Annotated[
        bool,
        typer.Option("--send-real-histories", help="Allow sending real histories to the models and the judge."),
    ] = False,
    n: Annotated[int | None, typer.Option("-n", help="Use only this many of the survey's users.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check the benchmark's true interests and its score against what your users say that they like."""
    from gist_data.api.survey import survey_project
    from gist_data.config import validated
    from gist_data.evaluation.settings import Settings

    settings = validated(Settings, given | {"n": n}, origin="survey")
    result = survey_project(config, file, model, settings, send_real_histories=send_real_histories)
    if as_json:
        show_json(result)
    else:
        _show(result)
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
    chance = format_score(result["oracle_agreement_by_chance"])
    score = figure(result["spearman"], result["interval"])
    others = result["users_without_labelled_items"] + result["users_without_fitting_answer"]
    show(f"Oracle:   F1 {oracle} with what {result['users']:,} users said; {chance} by chance")
    chance = format_score(result["spearman_by_chance"])
    show(f"Score:    Spearman {score} with a profile's agreement, over users and models; {chance} by chance")
    show(
        f"Left out: {result['unmatched_answers']:,} of {result['answers']:,} answers fit no category; "
        f"{result['missing_users']:,} users are missing from the log's window; {others:,} more have nothing to compare"
    )
    if result["judge_check"]:
        show(result["judge_check"]["in_words"])
    show(f"Plot:     {short(result['page'])}; keep it private")
