"""What the protocols share whose judge reads each distinct name once, and sees no citation."""

from gist_data.errors import RequestFailedError
from gist_data.evaluation.data.benchmark import Benchmark
from gist_data.evaluation.judges.base import Judge, Reading
from gist_data.evaluation.judges.llm import name_prompt
from gist_data.evaluation.profilers.estimate import Load
from gist_data.evaluation.tasks.interests.metrics import Scores
from gist_data.evaluation.tasks.interests.outcome import InterestsOutcome
from gist_data.evaluation.tasks.interests.protocols.base import Protocol


class NameProtocol(Protocol):
    def __init__(self, benchmark: Benchmark, judge: Judge) -> None:
        super().__init__(benchmark, judge)
        self._readings: dict[str, Reading | RequestFailedError] = {}

    @staticmethod
    def score(outcome: InterestsOutcome) -> Scores:
        stored = outcome.scores
        return Scores(
            stored["ig_precision"], stored["ig_recall"], stored["ig_f1"], stored.get("specificity"), stored["score"]
        )

    @staticmethod
    def judge_load(benchmark: Benchmark, *, claims: int, cited: int) -> Load:
        return Load(requests=claims, characters=claims * len(name_prompt("", benchmark)), output_tokens=15 * claims)

    def prepare(self, names: list[str]) -> None:
        if new := sorted(set(names) - self._readings.keys()):
            self._readings.update(zip(new, self.judge.read_names(new, self.benchmark), strict=True))

    def reading(self, name: str) -> Reading:
        if name not in self._readings:
            self.prepare([name])
        if isinstance(reading := self._readings[name], RequestFailedError):
            raise reading
        return reading
