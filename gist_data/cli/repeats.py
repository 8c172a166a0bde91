"""Refuses an option that is given twice, of which Typer would silently keep the last."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, TypeVar

from typer.core import TyperCommand, TyperOption

from gist_data.errors import GistError

Value = TypeVar("Value")


class StrictCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(args=list(args))
        for option, count in Counter(given).items():
            if count > 1 and isinstance(option, TyperOption) and not (option.multiple or option.is_flag):
                raise GistError(
                    f"{option.opts[0]} is given {count} times, and takes one value. Run the command once for each."
                )
        return super().parse_args(ctx, args)


def by_name(flag: str, entries: Iterable[tuple[str, Value]]) -> dict[str, Value]:
    """Collects the entries of an option that may be repeated, and refuses two values for one name."""
    values: dict[str, Value] = {}
    for name, value in entries:
        if values.setdefault(name, value) != value:
            raise GistError(f"{flag} is given twice for {'all models' if name == '*' else name}. Keep one.")
    return values
