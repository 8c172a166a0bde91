"""The manual against the product."""

import json
import re
import shlex
import shutil
import subprocess
import tomllib

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gist_data
from docs.reference import generate
from gist_data.config import Window
from gist_data.demo import platform as demo
from gist_data.demo.videos import make_videos
from gist_data.release.read import Release
from gist_data.release.verify import write_checksums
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


def test_the_readmes_answer_gets_the_feedback_that_it_shows(tmp_path, release):
    """Each key draws other histories, so the README's is put into a small release of the same platform."""
    history, feedback = blocks("../README.md", "text")
    [answer] = blocks("../README.md", "json")
    events = pd.DataFrame(
        re.findall(r'(?m)^(\d+) \| (\w+) \| "(.*)"$', history), columns=["object_id", "interaction_type", "object_text"]
    ).assign(user_id="readme", interaction_time=pd.Timestamp("2026-04-01", tz="UTC"))
    videos = make_videos(4_200, np.random.default_rng(0)).dropna(subset="category")  # the demo's catalogue
    category_names = events["object_text"].map(dict(zip(videos["caption"], videos["category"], strict=True)))
    category_ids = Release.open(release).taxonomy().set_index("category_name")["category_id"]

    folder = shutil.copytree(release, tmp_path / "release")
    for name, rows in {
        "data/test": events,
        "labels/items": events[["object_id"]].assign(category_id=category_ids[category_names].to_numpy()),
        "labels/histories": pd.DataFrame([{"user_id": "readme", "cohort_id": -1, "split": "test"}]),
        "labels/oracle": pd.DataFrame([{"user_id": "readme", "category_id": category_ids["Tea"]}]),
    }.items():
        path = folder / f"{name}.parquet"
        table = pd.concat([pd.read_parquet(path), rows])
        pq.write_table(pa.Table.from_pandas(table, pq.read_schema(path), preserve_index=False), path)
    write_checksums(folder)

    [example] = [example for example in gist_data.load(folder, "test") if example.id == "readme"]
    assert history.strip() in example.prompt
    assert gist_data.score(example, answer)["feedback"] == feedback.strip()


def test_the_generated_pages_are_up_to_date():
    """Generating them also fails if a setting, a command or an option has no description."""
    for page, text in generate.pages().items():
        assert page.read_text(encoding="utf-8") == text, f"{page.name} is stale. Run `make docs`."


def test_a_setting_with_no_description_is_refused(monkeypatch):
    monkeypatch.setattr(Window.model_fields["days"], "description", None)
    with pytest.raises(ValueError, match=r"window\.days has no description"):
        generate.pages()


def test_the_reference_lists_the_environment_variables_that_the_code_reads():
    source = "".join(path.read_text() for name in ("gist_data", "dagster_defs") for path in (ROOT / name).rglob("*.py"))
    in_the_code = set(re.findall(r'"((?:GIST_DATA|OPENAI)_[A-Z_]+)"', source))
    listed = set(re.findall(r"(?m)^\| `((?:GIST_DATA|OPENAI)_[A-Z_]+)`", (ROOT / "docs/config.md").read_text()))
    assert listed == in_the_code


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)$", target.read_text().lower())
                assert anchor in [re.sub(r"[^\w -]", "", line).replace(" ", "-") for line in headings], (page, anchor)
