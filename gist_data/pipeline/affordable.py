"""Has `init` write a formal guarantee wherever the log affords one."""

import datetime
from pathlib import Path

import tomlkit

from gist_data.config import Config, validated
from gist_data.errors import GistError
from gist_data.sources.draft import Draft
from gist_data.synthesis.guarantee.accounting import affordable_epsilon
from gist_data.synthesis.windows import periods

_USUAL_EPSILON = 4


def add_guarantee(draft: Draft, folder: Path) -> None:
    """`folder` is where the config will lie."""
    document = tomlkit.parse(draft.text)
    try:
        config = validated(Config, document.unwrap(), origin="init", context={"folder": folder})
    except GistError:
        return  # the draft has blanks to fill in, and `preview` then says what the log affords
    members = round(draft.active_users * (1 - config.panels.control))
    lowest = affordable_epsilon(members, config.privacy.delta, categories=draft.categories, periods=periods(config))
    if lowest is None or lowest > _USUAL_EPSILON or config.log_holds_items:
        return
    advice = f"a log this large affords a formal guarantee: set privacy.epsilon = {_USUAL_EPSILON}"
    if draft.last_busy_day and config.window.align == "calendar":
        advice += f" and window.start = {draft.last_busy_day - datetime.timedelta(days=config.window.days - 1)}"
    draft.guesses.append(advice)
