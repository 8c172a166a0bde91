"""Scores a panel of profilers for the validity audit. Its chat models, `validity.models`, are sent real histories."""

from collections.abc import Callable, Mapping, Sequence

import pandas as pd

from gist_data.errors import RequestFailedError
from gist_data.evaluation.data.benchmark import Benchmark
from gist_data.evaluation.data.history import History
from gist_data.evaluation.judges.base import CatalogueJudge
from gist_data.evaluation.profilers.asking import Question
from gist_data.evaluation.profilers.base import Profiler
from gist_data.evaluation.profilers.baseline import BaselineProfiler
from gist_data.evaluation.profilers.chat import ChatProfiler
from gist_data.evaluation.tasks.interests.answers import Interest, names_in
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
    # All names are embedded together, since that takes longer than everything else.
    protocol.prepare([name for answers in answers_by_name.values() for name in names_in(answers)])
    scores = {}
    for name, answers in answers_by_name.items():
        outcomes = protocol.mark(benchmark.cases, answers)
        errors = [outcome.error for outcome in outcomes if outcome.error]
        if errors:
            raise RequestFailedError(f"A request to {name} failed: {errors[0]}. Build again to ask once more.")
        scores[name] = [protocol.score(outcome).score for outcome in outcomes]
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
