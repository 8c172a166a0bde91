"""The version of gist-data."""

__version__ = "0.3.0"
