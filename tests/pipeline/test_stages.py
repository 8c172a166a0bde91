"""What a stage depends on: its own code and data, and the stages that it declares."""

import re
import shutil

import pytest

from gist_data.engine.warehouse import Warehouse
from gist_data.pipeline.build import open_build
from gist_data.pipeline.code import files_of
from gist_data.pipeline.stages import STAGES
from gist_data.project.folders import Project
from gist_data.project.request import Request
from tests.support.commands import ROOT, finish, start


@pytest.mark.parametrize(
    ("path", "stages"),
    [
        ("gist_data/cli/building.py", set()),
        ("gist_data/display/templates/report.html", set()),
        ("gist_data/evaluation/boards/leaderboard.py", set()),
        ("gist_data/synthesis/draw/times.py", {"histories", "noise", "trials"}),
        ("gist_data/audit/attacks.py", {"privacy", "noise", "trials"}),
        ("gist_data/taxonomy/subjects.toml", {"taxonomy"}),
        ("gist_data/captions/frames.py", {"captions"}),
        ("sql/sources/split_events.sql", {"events"}),
    ],
)
def test_a_file_counts_for_the_stages_that_use_it(path, stages):
    assert (ROOT / path).is_file()
    assert {name for name, stage in STAGES.items() if ROOT / path in files_of(stage.compute.__module__)} == stages


def test_every_statement_that_makes_a_table_counts_for_a_stage():
    counted = set().union(*(files_of(stage.compute.__module__) for stage in STAGES.values()))
    uncounted = {path.relative_to(ROOT / "sql").as_posix() for path in set(ROOT.glob("sql/*/*.sql")) - counted}
    assert {name for name in uncounted if not name.startswith(("checks/", "release/"))} == {
        "taxonomy/category_sizes.sql",
        "taxonomy/review.sql",
    }


def test_an_edit_to_the_subjects_recomputes_the_taxonomy_and_does_not_read_the_log(built_config, tmp_path):
    for folder in ("gist_data", "sql"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for path in ("gist_data/cli/building.py", "gist_data/taxonomy/subjects.toml"):
        with (tmp_path / path).open("a") as file:
            file.write("# edited\n")
    messages = finish(start("taxonomy", "-c", built_config, cwd=tmp_path)).err
    assert re.findall(r"^(\w+): ", messages, re.M) == ["taxonomy"]


@pytest.mark.slow
def test_a_stage_reads_only_the_tables_of_the_stages_that_it_declares(configure, monkeypatch):
    maker = {table: stage.name for stage in STAGES.values() for table in stage.tables}
    read, bound = set(), Warehouse._bound

    def noting_tables(warehouse, sql, arguments):
        if warehouse is build.warehouse:
            read.update(maker[table] for table in re.findall(r"(?:from|join) (\w+)", sql) if table in maker)
        return bound(warehouse, sql, arguments)

    with open_build(Project.open(configure()), Request()) as build:
        monkeypatch.setattr(Warehouse, "_bound", noting_tables)
        for name, stage in STAGES.items():
            read.clear()
            build.ensure(name)
            lineage = {source.partition(".")[0] for sources in stage.lineage.values() for source in sources}
            assert (read | lineage) - {name} <= set(stage.upstream), name
            assert stage.compute.__module__.endswith(f".{name}")


def test_a_stage_sees_only_the_settings_and_summaries_whose_change_would_make_it_run_again(built_config):
    with open_build(Project.open(built_config), Request()) as build:
        inputs = build.inputs_of("panels")
    assert (inputs.config.cohorts.min_events, inputs.config.window.days) == (10, 30)
    assert set(inputs.summaries) == {"windows"}
    for undeclared in (lambda config: config.cohorts.total_histories, lambda config: config.splits):
        with pytest.raises(AttributeError):
            undeclared(inputs.config)
