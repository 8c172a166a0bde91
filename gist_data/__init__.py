"""Synthetic interest benchmarks from interaction logs. The names in `__all__` are the public API."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from gist_data.errors import GistError
from gist_data.version import __version__ as __version__

if TYPE_CHECKING:
    from gist_data.api.building import build
    from gist_data.api.examples import load, score
    from gist_data.api.scoring import compare, evaluate
    from gist_data.evaluation.data.history import Event
    from gist_data.evaluation.tasks.future.asking import Ranking
    from gist_data.evaluation.tasks.interests.answers import Interest

__all__ = ["Event", "GistError", "Interest", "Ranking", "build", "compare", "evaluate", "load", "score"]
_MODULE_OF = {
    "build": "gist_data.api.building",
    "compare": "gist_data.api.scoring",
    "evaluate": "gist_data.api.scoring",
    "load": "gist_data.api.examples",
    "score": "gist_data.api.examples",
    "Event": "gist_data.evaluation.data.history",
    "Interest": "gist_data.evaluation.tasks.interests.answers",
    "Ranking": "gist_data.evaluation.tasks.future.asking",
}

# Set before any of these libraries is imported.
os.environ.update(
    HF_HUB_DISABLE_TELEMETRY="1", GX_ANALYTICS_ENABLED="false", DAGSTER_DISABLE_TELEMETRY="1", ORT_DISABLE_TELEMETRY="1"
)


def __getattr__(name: str) -> Any:
    """Loads the API on first use, which keeps the command line quick to start."""
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'gist_data' has no attribute '{name}'")
    return getattr(importlib.import_module(_MODULE_OF[name]), name)
