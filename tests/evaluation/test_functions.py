"""A team's own function as the profiler, from the command line and from Python."""

import asyncio
import threading
from pathlib import Path

import pytest

import gist_data
from tests.support.commands import gist, refusal
from tests.support.modules import TINY_RELEASE, forget_modules, write_module

HISTORIES = 6
COMMAND = ("evaluate", TINY_RELEASE, "-n", HISTORIES, "--json")
PROFILER = """
    import asyncio
    from pathlib import Path

    from gist_data import Interest
    from team.words import NAME

    def infer(events):
        print("noise on standard output")
        with Path("calls").open("a") as calls:
            calls.write("x")
        if Path("broken").exists() and len(Path("calls").read_text()) <= 2:
            raise ConnectionError("the service is down")
        return [Interest(NAME, [event.item_id for event in events if NAME in event.text])]

    async def infer_later(events):
        await asyncio.sleep(0)
        return infer(events)
"""

pytestmark = pytest.mark.usefixtures("working_folder")


@pytest.fixture
def team():
    write_module("team.words", "NAME = 'chess'")
    write_module("team.profiler", PROFILER)


def calls_of(*arguments, status=0):
    forget_modules(Path.cwd())
    Path("calls").write_text("")
    [row] = gist(*COMMAND, *arguments, status=status).json["models"]
    return len(Path("calls").read_text()), row


def test_a_function_is_gated_from_the_command_line_and_scores_as_in_python(team):
    _, plain = calls_of("--function", "team.profiler:infer", "--out", "base.json")
    _, awaited = calls_of("--function", "team.profiler:infer_later", "--name", "new")
    from team.profiler import infer

    assert plain["score"] == awaited["score"] == gist_data.evaluate(TINY_RELEASE, infer, n=HISTORIES)["score"] > 0
    assert (plain["model"], plain["usage"]["requests"]) == ("team.profiler:infer", HISTORIES)
    comparison = gist("compare", "results", "base.json", "new", "--json", status=None).json
    assert (comparison["difference"], comparison["new"]["tokens"]) == (0, None)
    assert comparison["new"]["latency"] == awaited["usage"]["latency"] > 0


@pytest.mark.parametrize("name", ["infer", "infer_later"])
def test_an_unfinished_run_resumes_and_a_finished_one_is_asked_afresh(team, name):
    function = ("--function", f"team.profiler:{name}", "--concurrency", 1)
    Path("broken").touch()
    assert calls_of(*function, status=1)[1]["errors"] == 2
    Path("broken").unlink()
    assert gist(*COMMAND, *function, "--dry-run").json["models"][0]["requests"] == 2
    (resumed, row), (afresh, again) = calls_of(*function), calls_of(*function)
    assert (resumed, afresh, calls_of(*function, "--reuse-replies")[0]) == (2, HISTORIES, 0)
    assert row["score"] == again["score"]


def test_answers_of_code_that_was_edited_since_are_not_resumed(team):
    write_module("team.lazy", "def infer(events):\n    from team.profiler import infer\n    return infer(events)")
    function = ("--function", "team.lazy:infer", "--concurrency", 1)
    Path("broken").touch()
    calls_of(*function, status=1)
    Path("broken").unlink()
    write_module("team.words", "NAME = 'coffee'")
    assert calls_of(*function)[0] == HISTORIES


def test_either_kind_runs_at_the_concurrency_and_no_higher():
    together, running, most = threading.Barrier(3, timeout=60), [], []

    def plain(events):
        running.append(1)
        together.wait()
        most.append(len(running))
        running.pop()
        return []

    async def awaited(events):
        return await asyncio.to_thread(plain, events)

    for function in (plain, awaited):
        assert gist_data.evaluate(TINY_RELEASE, function, n=HISTORIES, concurrency=3)["errors"] == 0
    assert max(most) == 3


def test_in_python_a_plain_function_stays_on_the_callers_thread_and_out_writes_a_baseline():
    threads = set()

    async def inside_a_notebook():
        gist_data.evaluate(TINY_RELEASE, lambda _: threads.add(threading.get_ident()) or [], n=2, out="base.json")
        return gist_data.evaluate(TINY_RELEASE, lambda _: asyncio.sleep(0, []), n=2, name="new")

    assert asyncio.run(inside_a_notebook())["empty"] == 2
    assert threads == {threading.get_ident()}
    assert gist_data.compare("results", "base.json", "new")["difference"] == 0


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def infer(events):\n    raise SystemExit(0)", "SystemExit: 0 (mine.py, line 2)"),
        ("async def infer(events):\n    raise SystemExit(0)", "SystemExit: 0 (mine.py, line 2)"),
        ("async def infer(events):\n    yield 1 / 0", "ZeroDivisionError: division by zero (mine.py, line 2)"),
        ("import asyncio\nasync def infer(events):\n    await asyncio.sleep(600)", "no answer within 0.3 seconds"),
        ("import time\ndef infer(events):\n    time.sleep(600)", "no answer within 0.3 seconds"),
    ],
)
def test_a_function_that_exits_raises_or_hangs_fails_the_run(source, cause):
    write_module("mine", source)
    timeout = ("--timeout", 0.3) if "sleep" in source else ()
    result = gist(*COMMAND, "--function", "mine:infer", *timeout, status=1)
    assert result.json["models"][0]["errors"] == HISTORIES
    assert cause in result.err


def test_a_function_that_cannot_be_found_is_refused_with_the_fix_and_fails_the_gate(team):
    write_module("needy", "import a_missing_library")
    write_module("garbled", "\ndef infer(:")
    calls_of("--function", "team.profiler:infer", "--name", "new", "--out", "base.json")
    for reference, fix in {
        "team/profiler.py": "package.module:name",
        "teem.profiler:infer": "Run the command from the folder that holds it",
        "team.profiler:infr": "Did you mean 'infer'?",
        "team.profiler:NAME": "which is a str",
        "needy:infer": "No module named 'a_missing_library' (needy.py, line 1)",
        "garbled:infer": "(garbled.py, line 2)",
    }.items():
        assert fix in refusal(*COMMAND, "--function", reference, "--name", "new")
    assert gist("compare", "results", "base.json", "new", "--json", status=1).json["verdict"] == "incomplete"
    assert "--function" in refusal(*COMMAND)
