"""A sample of a log that guesses can be checked against: all the rows of some users, from anywhere in it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from gist_data.engine.warehouse import identifier
from gist_data.sources.meaning.profiles import Profile, profiles_of
from gist_data.sources.tables import VIEW, Table

WHOLE_LOG = "whole_log"
_SAMPLED_ROWS, _PROFILED_ROWS = 200_000, 20_000
_FEWEST_OWNERS = 5


@dataclass(frozen=True)
class Sample:
    """While it is open, the table's view shows its rows, shuffled, and `WHOLE_LOG` all of the log's."""

    table: Table
    user: str
    item: str
    profiles: dict[str, Profile]  # of all other columns

    def describes_the_user(self, column: str) -> bool:
        return self._is_constant_within(column, self.user, across=self.item)

    def describes_the_item(self, column: str) -> bool:
        return self._is_constant_within(column, self.item, across=self.user)

    def varies_within_items(self, column: str) -> bool:
        items, varying, _ = self._owners(column, self.item, across=self.user, fewest=2)
        return 2 * varying > items

    def _is_constant_within(self, column: str, owner: str, *, across: str) -> bool:
        """Whether the column is constant for each user or item, whichever `owner` names.

        Enough of them must have another value than the commonest, or a flag that is seldom set would pass.
        """
        _, varying, unusual = self._owners(column, owner, across=across, fewest=3)
        return unusual >= _FEWEST_OWNERS + 10 * varying

    def _owners(self, column: str, owner: str, *, across: str, fewest: int) -> tuple[int, int, int]:
        """Counts the owners with enough rows, those whose values vary, and those with one uncommon value."""
        value = f"coalesce(try({self.table.text(column)}), '')"
        [(owners, varying, unusual)] = self.table.database.rows(
            f"""
            select count(*), count(*) filter (low != high),
                count(*) filter (low = high and low != (select mode({value}) from {VIEW}))
            from (
                select min({value}) as low, max({value}) as high from {VIEW} group by {identifier(owner)}
                having count(distinct {identifier(across)}) >= {fewest}
            )
            """
        )
        return owners, varying, unusual


def draw_sample(table: Table, user: str, item: str) -> None:
    """Makes `sampled_log` and `user_rows`. The same log gives the same sample."""
    user_id, database = table.id(user), table.database
    database.rows(
        f"create table user_rows as select {user_id} as user_id, count(*) as row_count from {VIEW} "
        f"where not {table.is_blank()} group by all"
    )
    database.rows(
        f"""
        create table sampled_log as
        with chosen as (
            select user_id as __user from user_rows where user_id is not null and row_count <= {_SAMPLED_ROWS}
            qualify sum(row_count) over (order by md5(user_id)) - row_count < {_SAMPLED_ROWS}
        )
        select * from {VIEW} where {user_id} in (from chosen) and not {table.is_blank()}
        order by md5(concat({user_id}, {table.id(item)}))
        """
    )


@contextmanager
def sample_of(table: Table, user: str, item: str) -> Iterator[Sample]:
    """Lets the table's view show the sample that `draw_sample` made, until the block ends."""
    table.database.rows(f"alter view {VIEW} rename to {WHOLE_LOG}; create view {VIEW} as from sampled_log")
    try:
        others = [column for column in table.columns if column not in (user, item)]
        yield Sample(table, user, item, profiles_of(table, others, rows=_PROFILED_ROWS))
    finally:
        table.database.rows(f"drop view {VIEW}; alter view {WHOLE_LOG} rename to {VIEW}")
