"""A team's own Great Expectations suites, beside its config."""

import json
import re
from urllib.parse import unquote

import great_expectations as gx
import pytest

from gist_data.errors import GistError
from gist_data.pipeline.build import open_build
from gist_data.pipeline.checks.gates import check_suite
from gist_data.project.folders import Project
from gist_data.project.request import Request
from tests.support.commands import gist
from tests.support.pages import faults_of


def write_suite(config, file_name, content):
    path = config.parent / "gist_expectations" / file_name
    path.parent.mkdir(exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps({"expectations": content}))


def between(column, **bounds):
    return {"type": "expect_column_values_to_be_between", "kwargs": {"column": column, **bounds}}


def verdict_of(config, table):
    with open_build(Project.open(config), Request()) as opened:
        return check_suite(opened, table)


def test_a_suite_that_great_expectations_saved_blocks_a_release_and_shows_in_the_data_docs(built_config):
    rule = gx.expectations.ExpectColumnValuesToBeBetween(column="users", min_value=9_000, description="Days are busy")
    saved = gx.get_context(mode="ephemeral").suites.add(gx.ExpectationSuite(name="ours", expectations=[rule]))
    write_suite(built_config, "events.json", json.dumps(saved.to_json_dict()))
    refused = gist("build", "-c", built_config, "--version", "2.0.0", status=1)
    assert re.search(r"The team_events check failed.*Days are busy", refused.err)
    assert not (built_config.parent / "releases/clips/2.0.0").exists()
    assert "team_events" in (built_config.parent / ".gist/work/clips/data_docs/index.html").read_text()


def test_the_page_of_checks_shows_offline_what_failed_and_links_to_the_data_docs(built_config, page):
    rule = between("users", min_value=9_000) | {"description": "Days are <b>busy</b>"}
    write_suite(built_config, "events.json", [rule, between("no such column", min_value=0)])
    assert verdict_of(built_config, "events").blocks
    site = built_config.parent / ".gist/work/clips/data_docs"
    page.goto((site / "index.html").as_uri())
    shown = page.locator("details[open]").inner_text()
    assert "team_events: 0 of 2 hold" in shown
    assert re.search(r"Fails: Days are <b>busy</b>\. (\d+) of \1 rows fail, such as \d+, ", shown)
    assert "on no such column. The check could not run." in shown
    links = [unquote(link.get_attribute("href")) for link in page.locator("a").all()]
    assert len(links) == 9 and all((site / link).is_file() for link in links)
    assert faults_of(page) == []


def test_suites_see_the_logs_days_the_items_and_the_histories(built_config, log):
    busiest = int(log.groupby(log["ts"].dt.date)["uid"].nunique().max())
    at_most = {
        "type": "expect_column_max_to_be_between",
        "kwargs": {"column": "users", "min_value": busiest - 9, "max_value": busiest},
    }
    write_suite(built_config, "events.json", [at_most])
    no_chess = {
        "type": "expect_column_values_to_not_match_regex",
        "kwargs": {"column": "category_name", "regex": "Chess"},
    }
    write_suite(built_config, "Items.json", [no_chess])
    write_suite(
        built_config, "histories.json", [between("active_days", max_value=30), between("interest", min_value=0)]
    )
    assert verdict_of(built_config, "events").message.endswith("and so do your own 1.")
    assert "to_not_match_regex on category_name." in verdict_of(built_config, "items").message
    message = verdict_of(built_config, "histories").message
    assert "hold: expect_column_values_to_be_between on interest (the table's columns are history_id," in message


@pytest.mark.parametrize(
    ("file_name", "content", "words"),
    [
        ("history.json", [between("events", min_value=1)], "would never be run"),
        ("events.json", "{", "not valid JSON"),
        ("events.json", [], 'has no "expectations"'),
        ("events.json", [{"type": "expect_wonders", "kwargs": {}}], "cannot read.*expect_wonders"),
        ("events.json", [{"type": "expect_column_values_to_be_unique", "kwargs": {}}], "cannot read.*column"),
    ],
)
def test_a_suite_that_could_not_run_is_refused(built_config, file_name, content, words):
    write_suite(built_config, file_name, content)
    with pytest.raises(GistError, match=words):
        verdict_of(built_config, "events")
