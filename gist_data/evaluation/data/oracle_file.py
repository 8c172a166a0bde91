"""The file that `--oracle` names: GISTBench's own, or one that `gist-data export` wrote.

An export in format 1 had no origin and kept the release's category ids, so it is read as any other oracle is.
"""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from gist_data.errors import GistError
from gist_data.release.export import EXPORT_FORMAT, ORIGIN
from gist_data.storage.files import read_json


class Origin(BaseModel):
    """What an export says of the release that it came from."""

    release: str
    id_offset: int  # what was added to the release's category ids
    category_ids: dict[str, int]  # the release's own, by name
    first_items: dict[str, str]  # each history's first item


@dataclass(frozen=True)
class OracleFile:
    categories_by_user: dict[str, frozenset[int]]
    origin: Origin | None


def read_oracle_file(path: Path) -> OracleFile:
    document = read_json(path)
    try:
        categories_by_user = {str(user): frozenset(map(int, ids)) for user, ids in document["oracle"].items()}
        origin = document.get(ORIGIN)
        if not origin:
            return OracleFile(categories_by_user, None)
        if origin["format_version"] > EXPORT_FORMAT:
            raise GistError(f"{path} was exported by a newer gist-data. Upgrade gist-data.")
        return OracleFile(categories_by_user, Origin.model_validate(origin))
    except (LookupError, TypeError, ValueError, AttributeError):
        raise GistError(f'{path} is no oracle. It must look like {{"oracle": {{"user id": [3, 17]}}}}.') from None
