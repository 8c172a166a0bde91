"""A new task needs only its own code and an entry in `TASKS`, and a new option only a field of `Settings`."""

import json
import subprocess
import sys
from typing import ClassVar

import pytest

import gist_data
from gist_data.errors import RequestFailedError
from gist_data.evaluation.data.benchmark import from_release
from gist_data.evaluation.profilers.asking import Asking, Question, Request
from gist_data.evaluation.profilers.shown import history_lines
from gist_data.evaluation.results import Outcome
from gist_data.evaluation.settings import Settings, flag_of
from gist_data.evaluation.task import Marks, Summary, Task
from gist_data.evaluation.tasks import TASKS
from gist_data.llm.text import object_schema
from gist_data.release.read import Release
from tests.support.commands import ROOT, gist

RELEASE = ROOT / "tests/fixtures/v2/guarantee/releases/tiny/1.0.0"
HISTORIES = 3


class CountAsking(Asking[int]):
    """It asks in two rounds, and the second prompt holds the first reply."""

    def requests(self, history, rounds=()):
        schema = object_schema(count={"type": "integer"})
        if not rounds:
            return [Request(self.template.replace("{history}", history_lines(history)), schema, 5)]
        if len(rounds) == 1:
            return [Request(f"Repeat this for {history.id}:\n{rounds[0][0]}", schema, 5)]
        return []

    def read_replies(self, history, rounds):
        return json.loads(rounds[-1][0])["count"]

    def read_result(self, history, result):
        return int(result)

    def read_predictions(self, path, catalogue):
        return json.loads(path.read_text())


class CountOutcome(Outcome):
    guess: int | None = None

    def findings(self, category_names):
        return {"guess": self.guess}


class CountTask(Task):
    """How many events does a history have?"""

    baselines: ClassVar = ("baseline/none",)
    outcome_type = CountOutcome

    def __init__(self, data, settings, results):
        super().__init__(data, settings, results)
        self.benchmark = from_release(Release.open(data))
        self.cases = self.benchmark.select(settings.split)[: settings.n]
        self.questions = [Question(case, case.history) for case in self.cases]
        self.asking = CountAsking("Count these:\n{history}", chunk_size=100)

    def baseline(self, name):
        return lambda question: 0

    def answer_key(self):
        return lambda question: len(question.shown)

    def mark(self, questions, answers, judge):
        outcomes = []
        for question, answer in zip(questions, answers, strict=True):
            if isinstance(answer, RequestFailedError):
                outcomes.append(CountOutcome.failed(question.case, answer))
            else:
                outcomes.append(CountOutcome.of(question.case, status="answered", guess=answer))
        return outcomes

    @staticmethod
    def marks_of(run):
        answered = [outcome for outcome in run.outcomes_of(CountOutcome) if not outcome.error]
        scores = {outcome.user_id: float(outcome.guess == outcome.events) for outcome in answered}
        return Marks(run.outcomes, scores, figures={}, columns={}, tables={})

    @staticmethod
    def summarise(runs):
        return Summary("counting")


@pytest.fixture(autouse=True)
def count_task(monkeypatch):
    monkeypatch.setitem(TASKS, "count", CountTask)


def counting_model(request):
    opening, _, rest = request.prompt.partition("\n")
    return json.loads(rest) if opening.startswith("Repeat") else {"count": len(rest.split("\n"))}


def test_a_new_task_gets_every_kind_of_profiler_and_every_command(serve, tmp_path):
    results, server = tmp_path / "results", serve(counting_model)
    command = ("evaluate", RELEASE, "--task", "count", "-n", HISTORIES, "--results", results, "--json")
    chat = ("--model", "chat", "--base-url", server.url)
    assert gist(*command, *chat, "--dry-run").json["models"][0]["requests"] == HISTORIES
    evaluated = gist(*command, *chat, "--model", "baseline/all").json
    assert [row["score"] for row in evaluated["models"]] == [1, 0]
    assert (evaluated["ceiling"]["score"], len(server.requests)) == (1, 2 * HISTORIES)

    options = {"task": "count", "n": HISTORIES, "results": results}
    assert gist_data.evaluate(RELEASE, len, **options)["score"] == 1
    history = from_release(Release.open(RELEASE)).select("test")[0].history
    (tmp_path / "file.json").write_text(json.dumps({history.id: len(history)}))
    row = gist_data.evaluate(RELEASE, predictions=tmp_path / "file.json", **options)
    assert (row["score"], row["errors"]) == (1, HISTORIES - 1)

    assert gist_data.compare(results, "chat", "baseline/none")["difference"] == -1
    explained = gist("explain", results, "--model", "chat", "--history", history.id, "--json").json
    assert explained["guess"] == len(explained["events"]) == len(history)
    assert "counting" in (results / "leaderboard.html").read_text()


def test_every_setting_is_an_option_of_evaluate():
    words = gist("evaluate", "--help").out.split()
    assert [name for name in Settings.model_fields if flag_of(name) not in words] == []


def test_listing_the_commands_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "gist_data", "--help"]
    finished = subprocess.run(command, capture_output=True, text=True, check=True, cwd=ROOT)
    imported = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
    assert "evaluate" in finished.stdout
    assert "gist_data.cli.app" in imported
    assert imported.isdisjoint({"dagster", "torch", "gist_data.evaluation"})
