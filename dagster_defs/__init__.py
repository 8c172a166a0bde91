"""gist-data in Dagster. The names in `__all__` are public."""

from dagster_defs.component import GistDataComponent
from dagster_defs.factory import definitions
from dagster_defs.resources import BuildResource

__all__ = ["BuildResource", "GistDataComponent", "definitions"]
