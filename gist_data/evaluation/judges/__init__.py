"""Judges read the names of interests."""

from gist_data.evaluation.data.benchmark import Benchmark
from gist_data.evaluation.judges.base import Judge
from gist_data.evaluation.judges.blind import BlindLlmJudge
from gist_data.evaluation.judges.embedding import EmbeddingJudge
from gist_data.evaluation.judges.function import FunctionJudge
from gist_data.evaluation.judges.llm import LlmJudge
from gist_data.evaluation.profilers.servers import Servers
from gist_data.evaluation.settings import EMBEDDING_JUDGE, JUDGED, Settings


def open_judge(settings: Settings, benchmark: Benchmark, servers: Servers) -> Judge:
    """Returns a `BlindJudge` for the `judged` protocol, and a `CatalogueJudge` for the others."""
    if callable(settings.judge):
        return FunctionJudge(settings.judge, servers.replies())
    if settings.judge == EMBEDDING_JUDGE:
        return EmbeddingJudge(benchmark.catalogue)
    chat = servers.judge_chat(settings.judge)
    return BlindLlmJudge(chat) if settings.protocol == JUDGED else LlmJudge(benchmark.catalogue, chat)
