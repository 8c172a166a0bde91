"""Scores a panel of profilers for the validity audit. Its chat models, `validity.models`, are sent real histories."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain, cycle

import pandas as pd

from gist_data.errors import RequestFailedError
from gist_data.evaluation.data.benchmark import Benchmark
from gist_data.evaluation.data.history import History
from gist_data.evaluation.judges.base import CatalogueJudge
from gist_data.evaluation.profilers.asking import Question
from gist_data.evaluation.profilers.base import Profiler
from gist_data.evaluation.profilers.baseline import BaselineProfiler
from gist_data.evaluation.profilers.chat import ChatProfiler
from gist_data.evaluation.tasks.interests.answers import Interest
from gist_data.evaluation.tasks.interests.baselines import answering
from gist_data.evaluation.tasks.interests.protocols import PROTOCOLS
from gist_data.llm.chat import Chat
from gist_data.release.manifest import PROTOCOL

OfflineProfilers = Mapping[str, Callable[[History], list[Interest]]]


def panel_scores(
    benchmark: Benchmark, judge: CatalogueJudge, offline: OfflineProfilers, chats: Sequence[Chat]
) -> pd.DataFrame:
    """Returns a table with a row for each history and a column for each profiler."""
    protocol = PROTOCOLS[PROTOCOL](benchmark, judge)
    asking = protocol.asking(benchmark)
    questions = [Question(case, case.history) for case in benchmark.cases]
    answers_by_name = {name: profiler.answer(asking, questions) for name, profiler in _panel(offline, chats).items()}
    # Each history's answers are marked one after another, so that it is looked up once.
    cases = [case for case in benchmark.cases for _ in answers_by_name]
    outcomes = protocol.mark(cases, list(chain.from_iterable(zip(*answers_by_name.values(), strict=True))))
    scores: dict[str, list[float]] = {name: [] for name in answers_by_name}
    for name, outcome in zip(cycle(scores), outcomes):
        if outcome.error:
            raise RequestFailedError(f"A request to {name} failed: {outcome.error}. Build again to ask once more.")
        scores[name].append(protocol.score(outcome).score)
    return pd.DataFrame(scores)


def _panel(offline: OfflineProfilers, chats: Sequence[Chat]) -> dict[str, Profiler]:
    """Returns the profilers by the names that the audit publishes. Two models of one name are numbered."""
    panel: dict[str, Profiler] = {
        name: BaselineProfiler(name, answering(function)) for name, function in offline.items()
    }
    for chat in chats:
        name = chat.endpoint.public_name
        if name in panel:
            name = f"{name} ({len(panel) + 1})"
        panel[name] = ChatProfiler(chat)
    return panel
