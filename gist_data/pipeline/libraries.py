"""The slow libraries that stages and checks import when they first need them."""

import importlib
import warnings

_SLOW_LIBRARIES = (
    "great_expectations",
    "scipy.optimize",
    "scipy.stats",
    "sklearn.ensemble",
    "sklearn.feature_extraction.text",
)


def import_slow_libraries() -> None:
    """Call it before stages run side by side. Two threads that import one package at once can find it half made."""
    with warnings.catch_warnings(action="ignore"):  # their dependencies warn about each other
        for name in _SLOW_LIBRARIES:
            importlib.import_module(name)
