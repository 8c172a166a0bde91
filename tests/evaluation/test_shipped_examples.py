"""The programs in examples/, run as their docstrings say."""

import json
import runpy
import shlex
import shutil
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from gist_data import Event
from tests.support.chat_server import topic_profiler
from tests.support.commands import ROOT, gist

EXAMPLES = ROOT / "examples"

pytestmark = pytest.mark.usefixtures("working_folder")


def commands_in(example, **values):
    lines = [line.strip() for line in (EXAMPLES / example).read_text().splitlines() if line.startswith("    gist-data")]
    return [[values.get(word, word) for word in shlex.split(line)[1:]] for line in lines]


class Service(BaseHTTPRequestHandler):
    def do_POST(self):
        activity = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["activity"]
        interests = self.server.reader([Event(row["id"], row["title"], row["action"], None) for row in activity])
        self.send_response(200)
        self.end_headers()
        topics = [{"label": interest.name, "evidence": interest.item_ids} for interest in interests]
        self.wfile.write(json.dumps({"topics": topics}).encode())

    def log_message(self, *arguments):
        pass


def test_a_profiler_behind_http_passes_the_gate_until_it_gets_worse(release, readers, monkeypatch):
    shutil.copy(EXAMPLES / "http_profiler.py", ".")
    baseline, candidate, gate = commands_in("http_profiler.py", RELEASE=release)
    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as service:
        threading.Thread(target=service.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("PROFILER_URL", f"http://127.0.0.1:{service.server_port}")
        service.reader = readers.right
        gist(*baseline, "--split", "all")
        gist(*candidate, "--split", "all")
        assert "No difference" in gist(*gate).out
        service.reader = readers.misses_every_second
        gist(*candidate, "--split", "all")
        service.shutdown()
    assert "Worse" in gist(*gate, status=1).out


def test_an_optimiser_finds_a_better_prompt_from_the_feedback(release, serve, topic_of_text, monkeypatch):
    pytest.importorskip("gepa")

    def model(request):
        """It names one interest unless it is told to name all, and it tells itself so only if the feedback does."""
        if len(request.body["messages"]) == 1 and "## Feedback" in request.prompt:
            return "```\nName all.\n```" if "It misses the interest" in request.prompt else "```\nTry harder.\n```"
        interests = topic_profiler(topic_of_text)(request)["interests"]
        return {"interests": interests if request.body["messages"][0]["content"] == "Name all." else interests[:1]}

    monkeypatch.setenv("OPENAI_BASE_URL", serve(model).url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    tune = runpy.run_path(str(EXAMPLES / "tune_prompt.py"))["tune"]
    Path("system.txt").write_text(tune(release, "scripted", replies=20))
    before, tuned, gate = commands_in("tune_prompt.py", RELEASE=release, MODEL="scripted")
    gist(*before, "-n", 20)
    gist(*tuned, "-n", 20)
    assert "Better" in gist(*gate).out


def test_a_recommender_is_scored_on_real_users(built_config, platform, monkeypatch, capsys):
    project = built_config.parent
    arguments = (project / "releases/clips/1.0.0", built_config, platform.config_path.parent / "logs")
    monkeypatch.setattr(sys, "argv", ["recommender.py", *map(str, arguments)])
    runpy.run_path(str(EXAMPLES / "recommender.py"), run_name="__main__")
    assert "`low_rank` against `baseline/item-knn`" in capsys.readouterr().out
    [board] = json.loads((project / ".gist/real/leaderboard.json").read_text())["boards"]
    by_chance = board["settings"]["k"] / len(platform.videos)
    assert [row["recall"] > 2 * by_chance for row in board["models"]] == [True, True]
    assert not Path("results").exists()
