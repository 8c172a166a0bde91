"""Synthetic interest benchmarks from interaction logs. The names in `__all__` are the public API."""

import os
from typing import TYPE_CHECKING, Any

from gist_data.errors import GistError

if TYPE_CHECKING:
    from gist_data.api import Event, Interest, build, compare, evaluate

__all__ = ["Event", "GistError", "Interest", "build", "compare", "evaluate"]
__version__ = "0.3.0"

# Set before any of these libraries is imported.
os.environ.update(
    HF_HUB_DISABLE_TELEMETRY="1", GX_ANALYTICS_ENABLED="false", DAGSTER_DISABLE_TELEMETRY="1", ORT_DISABLE_TELEMETRY="1"
)


def __getattr__(name: str) -> Any:
    """Loads the API on first use, which keeps the command line quick to start."""
    if name not in __all__:
        raise AttributeError(f"module 'gist_data' has no attribute '{name}'")
    from gist_data import api

    return getattr(api, name)
