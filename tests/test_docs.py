"""The manual against the product."""

import re
import shlex
import subprocess

from pydantic import BaseModel

from gist_data.config import Config
from gist_data.demo import platform as demo
from tests.support.chat_server import topic_profiler
from tests.support.commands import ROOT, gist


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


def test_the_getting_started_commands_and_the_python_example_run(tmp_path, monkeypatch, serve, topic_of_text):
    write_platform = demo.write_platform  # the demo at its full size has a test of its own
    monkeypatch.setattr(
        demo, "write_platform", lambda folder: write_platform(folder, users=500, visitors=0, videos=560)
    )
    monkeypatch.chdir(tmp_path)
    server = serve(topic_profiler(topic_of_text))
    for line in "".join(blocks("getting-started.md", "sh")).replace(" && ", "\n").splitlines():
        program, *arguments = shlex.split(line.replace("http://localhost:8000/v1", server.url))
        if program == "gist-data":
            last = gist(*arguments)
        elif program == "cd":
            monkeypatch.chdir(*arguments)
        else:
            subprocess.run(line, shell=True, check=True)
    assert "Scores are on the same scale" in last.out
    rows = (tmp_path / "mine/results/leaderboard.csv").read_text()
    assert ",main," in rows
    assert ",short," in rows

    monkeypatch.chdir(tmp_path)
    exec(*blocks("python.md", "python"), names := {})
    assert names["row"]["score"] > 0


def test_every_setting_is_documented():
    text = "".join((ROOT / "docs" / page).read_text() for page in ("config.md", "scoring.md"))
    sections = [field.annotation for field in Config.model_fields.values()]
    models = [Config, *(own for own in sections if isinstance(own, type) and issubclass(own, BaseModel))]
    names = {name for model in models for name in model.model_fields}
    assert [name for name in names if not re.search(rf"[`.\[]{name}[`.\]]", text)] == []


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                assert re.search(rf"(?im)^#+ {anchor.replace('-', ' ')}\??$", target.read_text()), (page, anchor)
