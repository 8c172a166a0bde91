"""Has `init` write a formal guarantee wherever the log affords one."""

import datetime
from pathlib import Path
from typing import Any

import tomlkit

from gist_data.config import Config, Privacy, validated
from gist_data.errors import GistError
from gist_data.onboarding.draft import Draft
from gist_data.pipeline.protection.per_user import require_per_user
from gist_data.synthesis.measure.accounting import affordable_epsilon
from gist_data.synthesis.windows import periods

_USUAL_EPSILON = 4
_WITH_EASE = 10  # times the members that a lower ε needs, since its noise also keeps more items out


def add_guarantee(draft: Draft, folder: Path) -> None:
    """Adds [privacy] to the draft if its log affords a guarantee. `folder` is where the config will lie."""
    document = tomlkit.parse(draft.text)
    try:
        config = validated(Config, document.unwrap(), origin="init", context={"folder": folder})
    except GistError:
        return  # the draft has blanks to fill in, and `preview` then says what the log affords
    members = round(draft.active_users * (1 - config.panels.control))
    lowest = affordable_epsilon(members, config.privacy.delta, categories=draft.categories, periods=periods(config))
    if lowest is None or lowest > _USUAL_EPSILON:
        return
    if obstacle := _obstacle(config):
        draft.guesses.append(f"the log is large enough for a formal guarantee, but {obstacle}")
        return
    with_ease = affordable_epsilon(
        members // _WITH_EASE, config.privacy.delta, categories=draft.categories, periods=periods(config)
    )
    epsilon = _USUAL_EPSILON
    if with_ease:
        epsilon = int(min(max(with_ease, 1), _USUAL_EPSILON))
    privacy = tomlkit.table()
    privacy["epsilon"] = tomlkit.item(epsilon).comment("differential privacy for each user; lower is stronger")
    privacy["budget"] = tomlkit.item(int(Privacy(epsilon=epsilon).most_epsilon)).comment("for all releases together")
    document["privacy"] = privacy
    draft.guesses.append(f"privacy.epsilon = {epsilon}, since the log affords a formal guarantee")
    if draft.last_busy_day and config.window.align == "calendar":
        start = draft.last_busy_day - datetime.timedelta(days=periods(config) * config.window.days - 1)
        window: Any = document["window"]
        window["start"] = tomlkit.item(start).comment("a guarantee needs it stated; move it on for each new release")
        draft.guesses.append(f"window.start = {start}")
    draft.text = tomlkit.dumps(document)


def _obstacle(config: Config) -> str | None:
    """Says what in the config rules out a guarantee, if anything does."""
    if config.log_holds_items or (config.items.path, config.items.table) == (config.events.path, config.events.table):
        return "that needs a catalogue: name one with --items"
    try:
        require_per_user(config)
    except GistError:
        return "its query works across users"
    return None
