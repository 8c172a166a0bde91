"""Chooses the kind of profiler for what the user named."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gist_data.evaluation.profilers.base import Profiler
from gist_data.evaluation.profilers.baseline import BASELINE_PREFIX, BaselineProfiler
from gist_data.evaluation.profilers.chat import ChatProfiler
from gist_data.evaluation.profilers.function import FunctionProfiler
from gist_data.evaluation.profilers.predictions import PredictionsProfiler
from gist_data.evaluation.profilers.servers import Servers
from gist_data.evaluation.profilers.users_code import import_function

# A function, its package.module:name, or a file of predictions.
# With None, the name alone stands for a baseline or a chat model.
Source = Callable[..., Any] | str | Path | None


def is_chat_model(name: str, source: Source) -> bool:
    return source is None and not name.startswith(BASELINE_PREFIX)


def open_profiler(
    name: str,
    source: Source,
    *,
    baseline_named: Callable[[str], Callable[[Any], Any]],
    servers: Servers,
    shortening_option: str,
) -> Profiler:
    if isinstance(source, Path):
        return PredictionsProfiler(name, source)
    if isinstance(source, str):
        return FunctionProfiler(name, import_function(source, "--function"), servers)
    if source is not None:
        return FunctionProfiler(name, source, servers)
    if name.startswith(BASELINE_PREFIX):
        return BaselineProfiler(name, baseline_named(name))
    open_chat = functools.partial(servers.chat, name, to_lower=shortening_option)
    return ChatProfiler(open_chat(), reopen=open_chat)
