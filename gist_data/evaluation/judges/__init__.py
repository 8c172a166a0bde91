"""Judges read the names of interests."""

from gist_data.evaluation.data.benchmark import Benchmark
from gist_data.evaluation.judges.base import Judge
from gist_data.evaluation.judges.embedding import EmbeddingJudge
from gist_data.evaluation.judges.llm import LlmJudge
from gist_data.evaluation.profilers.servers import Servers
from gist_data.evaluation.settings import EMBEDDING_JUDGE, Settings


def open_judge(settings: Settings, benchmark: Benchmark, servers: Servers) -> Judge:
    if settings.judge == EMBEDDING_JUDGE:
        return EmbeddingJudge(benchmark.catalogue)
    return LlmJudge(benchmark.catalogue, servers.judge_chat())
