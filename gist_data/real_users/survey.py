"""Profiles the real histories of users who answered a survey. What it keeps stays in the private folder."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gist_data.display.pages import render
from gist_data.display.progress import warn
from gist_data.engine.bounded import bounded_events
from gist_data.errors import GistError
from gist_data.evaluation.data.benchmark import Benchmark, Case
from gist_data.evaluation.judges import open_judge
from gist_data.evaluation.judges.embedding import EmbeddingJudge
from gist_data.evaluation.profilers.asking import Question
from gist_data.evaluation.profilers.choice import open_profiler
from gist_data.evaluation.profilers.servers import Servers
from gist_data.evaluation.settings import Settings
from gist_data.evaluation.tasks.interests.baselines import Baselines
from gist_data.evaluation.tasks.interests.citation_warnings import warn_of_bare_names
from gist_data.evaluation.tasks.interests.foreign_names import without_foreign_names
from gist_data.evaluation.tasks.interests.listing import with_list_settled
from gist_data.evaluation.tasks.interests.outcome import InterestsOutcome
from gist_data.evaluation.tasks.interests.protocols import PROTOCOLS
from gist_data.evaluation.tasks.interests.protocols.base import Protocol
from gist_data.real_users.agreement import (
    categories_of,
    correlation,
    correlation_by_chance,
    model_row,
    oracle_agreement,
    profile_table,
)
from gist_data.real_users.histories import ItemBenchmarks, LabelledLog, scorable_items
from gist_data.release.manifest import PROTOCOL
from gist_data.storage.files import write_text
from gist_data.synthesis.windows import panel_users, periods

_FEWEST_USERS, _MOST_EVENTS = 10, 2_000
_ITEMS_A_CATEGORY = 200  # so that the judge also knows the categories that these users did not watch
_UNFIT_SHOWN, _DOTS = 10, 2_000


def run_survey(
    log: LabelledLog, answers: pd.DataFrame, models: Sequence[str], settings: Settings, *, title: str, folder: Path
) -> dict[str, Any]:
    """Compares the users' answers, as `read_answers` gives them, with the oracle and the models.

    Replies and the page are kept in `folder`.
    """
    user_keys = np.unique(answers["user_key"])
    benchmark, counts = _histories(log, user_keys)
    answers = answers.dropna().assign(user=lambda rows: np.searchsorted(user_keys, rows["user_key"]).astype(str))
    answers["category"] = answers["answer"].map(categories_of(set(answers["answer"]), benchmark))
    unfit = answers.loc[answers["category"].isna(), "answer"]
    stated = {user: frozenset(map(int, named)) for user, named in answers.dropna().groupby("user")["category"]}
    cases = [case for case in benchmark.select("all") if case.history.id in stated]
    counts |= {
        "users_without_fitting_answer": len(benchmark.cases) - len(cases),
        "answers": len(answers),
        "unmatched_answers": len(unfit),
    }
    answered = dataclasses.replace(benchmark, cases=cases[: settings.n])
    protocol_name = settings.protocol or PROTOCOL
    protocol_type = PROTOCOLS[protocol_name]
    settings = with_list_settled(settings, benchmark, protocol_type)
    # Each of these users named an interest, so "none" cannot agree with any of them.
    scorable = protocol_type.scorable(benchmark, [case for case in answered.cases if case.oracle])
    if len(scorable) < _FEWEST_USERS:
        raise GistError(
            f"A survey needs {_FEWEST_USERS} users with an answer that fits a category and an interest in their "
            f"history, and {len(scorable)} have both. {len(unfit):,} of {len(answers):,} answers fit none; "
            "`gist-data taxonomy` lists the categories."
        )

    servers = Servers(settings, folder)
    judge = open_judge(settings, benchmark, servers)
    check = protocol_type.check_judge(benchmark, judge, scorable)
    if check and check.is_weak:
        warn(check.in_words)
    protocol = protocol_type(benchmark, judge)
    outcomes = {model: _outcomes_of(model, protocol, scorable, settings, servers) for model in models}
    profiles = profile_table(protocol, stated, outcomes)
    result = {
        "users": len(answered.cases),
        "scored_users": len(scorable),
        "protocol": protocol_name,
        "judge": judge.label,
        "judge_check": check and check.document,
        **counts,
        **oracle_agreement(answered, stated),
        **correlation(profiles),
        "spearman_by_chance": correlation_by_chance(profiles, stated),
        "models": [model_row(model, profiles, len(scorable)) for model in models],
        "page": folder / "survey.html",
    }
    dots = (
        profiles.sample(min(len(profiles), _DOTS), random_state=0)[["model", "score", "agreement"]].to_numpy().tolist()
    )
    commonest = unfit.str.casefold().value_counts().head(_UNFIT_SHOWN).items()
    write_text(result["page"], render("survey.html", name=title, dots=dots, unfit=list(commonest), **result))
    return result


def _histories(log: LabelledLog, user_keys: np.ndarray) -> tuple[Benchmark, dict[str, int]]:
    """Returns the users' histories in the latest window, and counts of those who have none.

    Only items that can be scored are kept. A history's id is its user's place in `user_keys`.
    """
    warehouse, config = log.warehouse, log.config
    users = panel_users(warehouse, "user_key in (from surveyed)", surveyed=pd.DataFrame({"user_key": user_keys}))
    events = bounded_events(log.workers, users, log.shards, most=_MOST_EVENTS).to_pandas()
    events = events[events["period"] == periods(config) - 1].sort_values(["user_key", "time_us", "item_key"])
    in_log = events["user_key"].nunique()
    events = events[events["item_key"].isin(scorable_items(warehouse, config))]
    if (with_history := events["user_key"].nunique()) < _FEWEST_USERS:
        raise GistError(
            f"A survey needs {_FEWEST_USERS} users with a history, and {with_history} of its {len(user_keys):,} have "
            "one in the window. Check that its column `user` holds the log's user ids, and check window.start."
        )
    typical = warehouse.arrow(
        "select item_key from item_pools "
        "qualify row_number() over (partition by category_id order by weight desc, item_key) <= $count",
        count=_ITEMS_A_CATEGORY,
    )
    items = ItemBenchmarks(warehouse, config, log.embedder, np.append(events["item_key"], typical["item_key"]))
    owners = np.searchsorted(user_keys, events["user_key"])
    benchmark = items.of(
        "survey", owners, events["item_key"].to_numpy(), events["signal"].to_numpy(), np.arange(len(user_keys))
    )
    return benchmark, {"missing_users": len(user_keys) - in_log, "users_without_labelled_items": in_log - with_history}


def _outcomes_of(
    model: str, protocol: Protocol[Any], cases: list[Case], settings: Settings, servers: Servers
) -> list[InterestsOutcome]:
    benchmark = protocol.benchmark
    baselines = Baselines(benchmark.catalogue, benchmark.popularity, benchmark.rule)
    profiler = open_profiler(
        model, None, baseline_named=baselines.answering, servers=servers, shortening_option="--chunk-size"
    )
    asking = protocol.asking(benchmark, settings.users_prompt(), settings.chunk_size, settings.list_categories)
    answers = profiler.answer(asking, [Question(case, case.history) for case in cases])
    readable = None
    if isinstance(protocol.judge, EmbeddingJudge) and not profiler.is_baseline:
        readable = without_foreign_names(answers, benchmark)
    outcomes = protocol.mark(cases, readable or answers)
    errors = [outcome.error for outcome in outcomes if outcome.error]
    if readable or not errors:  # resuming would only meet the same foreign names
        profiler.finish()
    if errors:
        warn(f"{model} has no score for {len(errors):,} users, because of {errors[0]}. Run again to retry them.")
    if not protocol.takes_bare_names:
        warn_of_bare_names(model, answers)
    return outcomes
