"""Tables about users: their segments, and what they said in a survey."""

import re
from collections.abc import Iterator

import pandas as pd
import pyarrow as pa

from gist_data.config import Config, Source
from gist_data.display.progress import warn
from gist_data.engine.warehouse import statement
from gist_data.errors import GistError
from gist_data.sources.inputs import Input, opened
from gist_data.sources.screening import Screen
from gist_data.sources.tables import NULL_MARKERS, VIEW, Table

MAX_ANSWERS, MAX_ANSWER_CHARACTERS = 200_000, 1_000
_LONGEST_SEGMENT = 100


def read_segments(config: Config, found: Input, user_secret: str) -> Iterator[pa.Table]:
    """Yields each user's `user_key` and `segment`, in parts.

    A segment has its commonest spelling, or that of users.segments.
    """
    assert config.users
    settings, id_name = config.users, config.users.id or config.events.user
    with opened(settings, "users", [id_name, settings.segment], found) as table:
        _pairs(table, table.column(id_name, "users.id"), table.column(settings.segment, "users.segment"))
        spellings = table.database.frame(
            "select value, count(*) as n from pairs where value is not null group by 1 order by 2 desc, 1"
        )
        screen = Screen(config.items.deny)
        names = {name.strip().casefold(): name.strip() for name in settings.segments or ()}
        values = [value for value in spellings["value"] if value == "NA" or value not in NULL_MARKERS]  # North America
        cleaned = {value: re.sub(r"^(\d+)\.0$", r"\1", screen.name(value))[:_LONGEST_SEGMENT] for value in values}
        if not settings.segments:
            for name in cleaned.values():
                names.setdefault(name.casefold(), name)
        segments = pa.table(
            {"value": values, "segment": [names.get(name.casefold()) or None for name in cleaned.values()]},
            pa.schema({"value": pa.string(), "segment": pa.string()}),
        )
        table.database.make("sources/user_segments", segments=segments, user_secret=user_secret)
        if twice := table.database.value("select count(*) from user_segments where has_several"):
            raise GistError(
                f"{twice:,} users have several segments in users.path. Keep one row for each, as users.query can."
            )
        with table.database.stream("select user_key, segment from user_segments") as rows:
            yield rows.schema.empty_table()
            yield from map(pa.table, rows)


def read_answers(path: str, user_secret: str) -> pd.DataFrame:
    """Reads `user_key` and `answer`, one row for each thing that a user named.

    The answer is null for a user who named nothing.
    """
    with opened(Source(path=path), "survey", ["user", "interest"]) as table:
        _pairs(table, _survey_column(table, "user", "user_id"), _survey_column(table, "interest", "interests"))
        [(rows, longest)] = table.database.rows("select count(*), coalesce(max(length(value)), 0) from pairs")
        if rows > MAX_ANSWERS or longest > MAX_ANSWER_CHARACTERS:
            raise GistError(
                f"A survey may have {MAX_ANSWERS:,} rows, with {MAX_ANSWER_CHARACTERS:,} characters in an answer. "
                f"{path} has {rows:,} rows, and an answer with {longest:,}. Use a sample, and one interest a row."
            )
        answers = table.database.frame(
            "select distinct user_key($secret, user_id) as user_key, value as answer from pairs "
            "where user_id is not null order by all",
            secret=user_secret,
        )
    return answers.assign(answer=answers["answer"].mask(answers["answer"].isin(NULL_MARKERS)))


def _survey_column(table: Table, name: str, other_name: str) -> str:
    """Finds a column under either name. If it has neither, the table refuses with a message on the first."""
    found = table.find(name) or table.find(other_name)
    if found:
        return found
    return table.column(name, "A survey")


def _pairs(table: Table, user: str, value: str) -> None:
    """Makes `pairs`, with `user_id` and `value`."""
    table.forget_malformed_lines()
    table.database.rows(statement("sources/user_key"))
    table.database.rows(
        f"create table pairs as select {table.id(user)} as user_id, {table.text(value)} as value from {VIEW} "
        f"where not {table.is_blank()}"
    )
    if places := table.malformed_lines():
        raise GistError(
            f"In the {table.section} file, {places[0]} has the wrong number of columns. Put text with commas in quotes."
        )
    if without_user := table.database.value("select count(*) from pairs where user_id is null"):
        table.notes.append(
            f"{without_user:,} rows of the {table.section} file have no usable user id, and are left out."
        )
    for note in table.notes:
        warn(note)
