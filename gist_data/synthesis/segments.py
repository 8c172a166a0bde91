"""Gives each participant a segment that is large enough to be named."""

from collections.abc import Mapping

from gist_data.config import MAX_SEGMENTS, Config
from gist_data.display.progress import say, warn
from gist_data.engine.warehouse import Warehouse
from gist_data.errors import GistError
from gist_data.synthesis.statistics import OTHER

COHORTS_A_SEGMENT = 3


def large_segments(members: Mapping[str | None, int], min_users: int) -> list[str]:
    return [
        name
        for name, count in members.items()
        if name and name.casefold() != OTHER and count >= COHORTS_A_SEGMENT * min_users
    ]


def assign_segments(warehouse: Warehouse, config: Config) -> dict[str, int]:
    """Adds `segment` to `participants`. Under a guarantee no real count may decide, so all listed segments stay."""
    members = dict(
        warehouse.rows(
            "select segment, count(*) from participants left join user_segments using (user_key) "
            "where panel = 'member' group by all"
        )
    )
    named = large_segments(members, 0 if config.privacy.epsilon else config.cohorts.min_users)
    if len(named) > MAX_SEGMENTS:
        raise GistError(
            f"There are {len(named):,} segments, past the limit of {MAX_SEGMENTS}. List some in users.segments."
        )
    warehouse.rows(
        "create or replace table participants as select participants.*, "
        "if(list_contains($named::varchar[], segment), segment, $other::varchar) as segment "
        "from participants left join user_segments using (user_key)",
        named=named,
        other=OTHER if config.users else None,
    )
    if not config.users:
        return {}
    others = sum(members.values()) - sum(map(members.__getitem__, named))
    left_out = others if named and others < config.cohorts.min_users and not config.privacy.epsilon else 0
    if left_out:
        warehouse.rows("delete from participants where segment = $other", other=OTHER)
    _report(config, members, len(named), others, left_out)
    return {"segments": len(named), "members_in_other": others - left_out, "members_left_out": left_out}


def _report(config: Config, members: dict[str | None, int], named: int, others: int, left_out: int) -> None:
    assert config.users
    say(
        f"  {named} segments; {others:,} members have none or a small one, and "
        + ("are left out" if left_out else f"are in '{OTHER}'")
    )
    if set(members) == {None}:
        warn("No member has a segment. Check that users.id holds the log's user ids, and any names in users.segments.")
    elif empty := [
        name for name in config.users.segments or () if name.strip() not in members and name.casefold() != OTHER
    ]:
        warn(f"No member is in {', '.join(empty)}, of users.segments. Check the spelling.")
