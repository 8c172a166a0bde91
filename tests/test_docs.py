"""The manual against the product."""

import json
import re
import shlex
import subprocess
import tomllib
import typing

import pytest
from pydantic import BaseModel

from gist_data.config import Config
from gist_data.demo import platform as demo
from tests.support.chat_server import topic_profiler
from tests.support.commands import ROOT, gist
from tests.support.projects import write_config


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


@pytest.mark.slow
def test_the_pages_on_getting_started_next_month_and_python_run(tmp_path, monkeypatch, serve, topic_of_text):
    write_platform = demo.write_platform

    def with_few_histories(config):
        config.write_text(config.read_text() + "\n[cohorts]\ntotal_histories = 150\n")

    def write_small_platform(folder):
        """The demo at its full size has a test of its own."""
        platform = write_platform(folder, users=500, visitors=0, videos=560)
        with_few_histories(platform.config_path)
        return platform

    monkeypatch.setattr(demo, "write_platform", write_small_platform)
    monkeypatch.chdir(tmp_path)
    server = serve(topic_profiler(topic_of_text))

    def follow(page):
        """Runs a page's commands, and puts its settings into the config. Returns what each command printed."""
        printed = {}
        for language, block in re.findall(r"```(sh|toml)\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S):
            text = block.replace("http://localhost:8000/v1", server.url)
            if language == "toml":
                write_config(config, tomllib.loads(config.read_text()), **tomllib.loads(text))
                continue
            for line in text.replace(" && ", "\n").splitlines():
                program, *arguments = shlex.split(line)
                if program == "gist-data":
                    printed.setdefault(arguments[0], []).append(gist(*arguments).out)
                    if arguments[0] == "init":
                        with_few_histories(config)
                elif program == "cd":
                    monkeypatch.chdir(*arguments)
                else:
                    subprocess.run(line, shell=True, check=True)
        return printed

    config = tmp_path / "mine/gist.toml"
    follow("getting-started.md")
    rows = (tmp_path / "mine/results/leaderboard.csv").read_text()
    assert ",main," in rows
    assert ",short," in rows

    printed = follow("next-month.md")
    assert "1 ids listed, 1 matched" in printed["build"][0]
    assert "Scores are on the same scale" in printed["diff"][0]
    assert "production: no difference" in printed["rescore"][-1]
    assert re.search(r"1\.0\.0 +0\.\d+ ±.*\n *1\.1\.0 +0\.\d+ ±", printed["trend"][0])
    assert json.loads((tmp_path / "mine/baseline.json").read_text())["board"]["data"] == "mine 1.1.0"
    assert "each user's busiest 30 days" in printed["build"][1]
    assert sorted(path.name for path in (tmp_path / "mine/releases/mine").iterdir()) == ["1.0.0", "1.1.0"]

    monkeypatch.chdir(tmp_path)
    exec(*blocks("python.md", "python"), names := {})
    assert names["row"]["score"] > 0


def settings_in(model, prefix=""):
    """Each setting's dotted name, in optional sections and lists of sections too."""
    for name, field in model.model_fields.items():
        kinds = (field.annotation, *typing.get_args(field.annotation))
        sections = [kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)]
        yield from settings_in(sections[0], f"{prefix}{name}.") if sections else [prefix + name]


def section_of(page, heading):
    return re.search(rf"(?ms)^## {heading}\n(.*?)(?=^## |\Z)", (ROOT / "docs" / page).read_text())[1]


def names_in_first_cells(text):
    return {name for cell in re.findall(r"(?m)^\| (.*?) \|", text) for name in re.findall(r"`([\w.]+)`", cell)}


def test_every_setting_has_a_row_in_the_manual_and_every_row_is_a_setting():
    """Settings that several sections share are described once, under a heading of their own."""
    documented = names_in_first_cells((ROOT / "docs/config.md").read_text().partition("## Environment")[0])
    for heading, sections in {
        "Reading a table": ("events", "items", "users"),
        "Models": ("captions", "items.llm", "taxonomy.llm", "validity.models"),
    }.items():
        shared = names_in_first_cells(section_of("config.md", heading))
        documented = documented - shared | {f"{section}.{name}" for section in sections for name in shared}
    assert set(settings_in(Config)) == documented


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)$", target.read_text().lower())
                assert anchor in [re.sub(r"[^\w -]", "", line).replace(" ", "-") for line in headings], (page, anchor)
