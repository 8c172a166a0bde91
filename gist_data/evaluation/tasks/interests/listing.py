"""Checks the option that lists the categories in the prompt."""

from typing import Any

from gist_data.errors import GistError
from gist_data.evaluation.data.benchmark import Benchmark
from gist_data.evaluation.settings import Settings
from gist_data.evaluation.tasks.interests.protocols.base import Protocol


def with_list_settled(settings: Settings, benchmark: Benchmark, protocol: type[Protocol[Any]]) -> Settings:
    """Drops the option where it only restates the default, so that the run keeps its label."""
    if settings.list_categories and not protocol.can_list_categories:
        raise GistError("Only evidence and tags mark answers by category. Remove --list-categories.")
    if settings.list_categories and "{rule}" not in (settings.users_prompt() or "{rule}"):
        raise GistError(f"--list-categories puts the list in {{rule}}, which {settings.prompt} lacks. Add it there.")
    if settings.list_categories == (protocol.can_list_categories and benchmark.is_revised):
        return settings.with_defaults_for(["list_categories"])
    return settings
