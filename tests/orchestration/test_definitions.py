"""The Dagster code location, its schedule and its UI."""

import datetime
import json
import logging
import shutil
import time
import urllib.request
from pathlib import Path

import dagster as dg
import pytest
from dagster.components.testing import create_defs_folder_sandbox
from filelock import FileLock

from dagster_defs import GistDataComponent, definitions
from dagster_defs.instance import LAUNCHED_BY_THE_CLI, locked_by_a_run, open_instance
from dagster_defs.launch import launch
from gist_data.pipeline.build import open_build
from gist_data.pipeline.monthly import due_requests
from gist_data.pipeline.publishing.publish import publish
from gist_data.pipeline.stages import STAGES
from gist_data.project.folders import Project
from gist_data.project.request import Request
from gist_data.release.read import Release
from gist_data.release.verify import checksums
from gist_data.storage.files import file_digest
from tests.support.chat_server import topic_profiler
from tests.support.commands import ROOT, finish, free_port, gist, start, wait_until
from tests.support.projects import build, warehouse_of


@pytest.mark.slow
def test_workspace_yaml_loads(release, tmp_path):
    environment = {"GIST_DATA_CONFIG": str(release.parents[2] / "gist.toml"), "DAGSTER_HOME": str(tmp_path)}
    (tmp_path / "dagster.yaml").write_text((ROOT / "dagster.yaml").read_text())
    assert (
        "clips_build"
        in finish(start("job", "list", "-w", ROOT / "workspace.yaml", module="dagster", env=environment)).out
    )


def test_two_projects_fit_in_one_deployment_with_every_asset_described(configure):
    merged = dg.Definitions.merge(definitions(configure("a")), definitions(configure("b", name="other")))
    dg.Definitions.validate_loadable(merged)
    assert all(spec.description and spec.group_name != "default" for spec in merged.resolve_all_asset_specs())


def test_every_asset_that_is_built_has_a_code_version_and_is_in_the_pool(configure):
    config = configure(models=[{"name": "ours", "function": "profiler:infer"}])
    built = [asset for asset in definitions(config).assets if asset.is_materializable]
    assert len(built) == len(STAGES) + 4  # with the release, the leaderboard, the model and the trend
    assert all(asset.code_versions_by_key[asset.key] and asset.op.pool == "clips_duckdb" for asset in built)


def test_a_run_records_row_counts_schemas_and_data_docs(built_config):
    with open_instance(Project.open(built_config)) as instance:
        for name in ("items", "events", "taxonomy", "cohorts", "histories", "splits", "release"):
            recorded = instance.get_latest_materialization_event(dg.AssetKey(["clips", name])).asset_materialization
            assert recorded.metadata["dagster/row_count"].value > 0
            assert recorded.metadata["dagster/column_schema"].schema.columns
    docs = (built_config.parent / ".gist/work/clips/data_docs/index.html").read_text()
    assert all(suite in docs for suite in ("events", "items", "taxonomy", "cohorts", "histories", "splits"))
    assert "dataContextId" not in docs


@pytest.mark.slow
def test_the_schedule_builds_and_scores_three_consecutive_windows(configure, serve, topic_of_text):
    """The model goes silent for the third. The second is then withdrawn, though the third kept its categories."""
    server = serve(topic_profiler(topic_of_text))
    model = {"name": "our model", "model": "m", "base_url": server.url}
    config = configure(taxonomy={"keep": "previous"}, window={"start": "2026-03-01"}, models=[model])
    releases, checks = [build(config, "2026.4.0")], []
    defs = definitions(config)

    def tick(instance, day):
        context = dg.build_schedule_context(
            instance, datetime.datetime.fromisoformat(day), repository_def=defs.get_repository_def()
        )
        return defs.resolve_schedule_def("clips_monthly").evaluate_tick(context)

    with open_instance(Project.open(config)) as instance:
        for day in ("2026-05-02", "2026-06-02"):
            [request] = tick(instance, day).run_requests
            job = defs.resolve_job_def("clips_build_and_score")
            run = job.execute_in_process(request.run_config, instance=instance, partition_key=request.partition_key)
            checks += [check for check in run.get_asset_check_evaluations() if check.check_name == "not_worse"]
            server.script = lambda request: {"interests": []}
            releases.append(releases[0].with_name(request.partition_key))
        assert "already published" in tick(instance, "2026-06-02").skip_message
    opened = list(map(Release.open, releases))
    starts = [release.manifest["settings"]["window"]["start"] for release in opened]
    assert starts == ["2026-03-01", "2026-03-31", "2026-04-30"]
    assert len({release.taxonomy().query("category_id > 0").to_csv(index=False) for release in opened}) == 1
    assert gist("diff", releases[0], releases[2], "--json").json["comparable"]
    key = dg.AssetKey(["clips", "models", "our_model"])
    assert [(check.asset_key, check.passed) for check in checks] == [(key, True), (key, False)]
    assert "since 2026.5.0, while baseline/" in checks[1].description
    assert "2026.6.0" in (config.parent / "results/clips/trend.html").read_text()

    published = checksums(releases[2])
    gist("withdraw", "2026.5.0", "-c", config)
    shutil.rmtree(releases[2])
    with open_build(Project.open(config), Request("2026.6.0", datetime.date(2026, 4, 30))) as again:
        assert checksums(publish(again).folder) == published
    assert gist("trend", "-c", config, "--json").json["versions"] == ["2026.4.0", "2026.6.0"]


def test_where_users_have_their_own_windows_one_release_a_month_is_due(built_config):
    built_config.write_text(built_config.read_text().replace("next = true", 'align = "user"'))
    project = Project.open(built_config)
    assert due_requests(project, datetime.date(2026, 7, 2)) == [Request("2026.7.0")]
    record = project.record_folder("1.0.0").rename(project.record_folder("2026.7.0")) / "record.json"
    record.write_text(record.read_text().replace('"version":"1.0.0"', '"version":"2026.7.0"'))
    assert "already published" in due_requests(project, datetime.date(2026, 7, 2))
    assert due_requests(project, datetime.date(2026, 8, 2)) == [Request("2026.8.0")]


def test_the_schedule_catches_up_on_short_windows(built_config):
    built_config.write_text(built_config.read_text().replace("days = 30, next = true", "days = 7"))
    requests = due_requests(Project.open(built_config), datetime.date(2026, 7, 2))  # the release ends with 29 May
    assert [(due.version, str(due.window_start)) for due in requests] == [
        ("2026.7.0", "2026-05-30"),
        ("2026.7.1", "2026-06-06"),
        ("2026.7.2", "2026-06-13"),
        ("2026.7.3", "2026-06-20"),
    ]


def last_run(config):
    with open_instance(Project.open(config)) as instance:
        [run] = instance.get_runs(limit=1)
        return run, instance.all_logs(run.run_id)


@pytest.mark.slow
def test_warnings_are_on_the_runs_page_and_stages_that_a_lone_asset_computes_are_recorded(built_config):
    built_config.write_text(built_config.read_text() + "splits = {train = 0.4}\n")
    launch(Project.open(built_config), Request("2.0.0"), only="release")
    run, entries = last_run(built_config)
    [warning] = [entry.user_message for entry in entries if entry.level == logging.WARNING]
    assert ("draw on the same users" in warning, run.tags["gist/warnings"]) == (True, "1")
    events = filter(None, (entry.asset_materialization for entry in entries))
    recorded = {event.asset_key.path[-1]: event.metadata for event in events}
    assert list(recorded) == ["taxonomy", "splits", "privacy", "validity", "release"]
    assert recorded["splits"]["computed"].value


@pytest.mark.parametrize(
    ("setting", "status", "words"),
    [
        ('privacy = {exclude_categories = ["Chesss"]}', 2, "which is no category of this build"),
        ('taxonomy = {keep = "0.0.9"}', 2, "taxonomy.keep names '0.0.9'"),
    ],
)
def test_a_failed_steps_first_line_is_the_cause_and_the_fix(built_config, setting, status, words):
    built_config.write_text(f"{built_config.read_text()}{setting}\n")
    assert words in failure_of_a_build(built_config, status)


@pytest.mark.slow
def test_a_failed_check_gives_its_cause_too(built_config):
    with warehouse_of(built_config) as warehouse:
        warehouse.execute("update cohorts set members = 9")
    assert "The cohorts check failed" in failure_of_a_build(built_config, 1)


def failure_of_a_build(config, status):
    """The command's message, which must also be the first line of the failed step."""
    message = gist("build", "-c", config, "--version", "2.0.0", status=status).err.splitlines()[-1]
    failures = [entry.dagster_event for entry in last_run(config)[1] if entry.dagster_event_type == "STEP_FAILURE"]
    first_line = failures[0].step_failure_data.error.message.splitlines()[0]
    assert first_line.endswith(f"Failure: {message.removeprefix('Error: ')}")
    return message


def test_a_run_config_is_typed_and_may_leave_out_the_configs_path(built_config):
    job = definitions(built_config).resolve_job_def("clips_build")

    def run(**settings):
        with open_instance(Project.open(built_config)) as instance:
            config = {"resources": {"gist_clips_build": {"config": settings}}}
            job.execute_in_process(config, instance=instance, partition_key="1.0.0")

    with pytest.raises(dg.DagsterInvalidConfigError, match="send_real_histories"):
        run(send_real_histories="yes")
    with pytest.raises(dg.Failure, match="window_start is a date"):
        run(window_start="last month")


def test_a_component_gives_the_projects_definitions_from_a_few_lines_of_yaml(configure):
    yaml = {"type": "dagster_defs.GistDataComponent", "attributes": {"config_path": "benchmark/gist.toml"}}
    with create_defs_folder_sandbox() as sandbox:
        config = sandbox.project_root / "benchmark/gist.toml"
        config.parent.mkdir()
        config.write_text(configure().read_text())
        folder = sandbox.scaffold_component(component_cls=GistDataComponent, defs_yaml_contents=yaml)
        with sandbox.load_component_and_build_defs(defs_path=folder) as (_, defs):
            assert dg.AssetKey(["clips", "release"]) in defs.resolve_all_asset_keys()


def test_a_killed_build_does_not_hold_up_the_queue_and_a_running_one_is_left_alone(built_config):
    project, defs = Project.open(built_config), definitions(built_config)
    with open_instance(project) as instance:
        run = instance.add_run(
            dg.DagsterRun("clips_build", status=dg.DagsterRunStatus.STARTED, tags=LAUNCHED_BY_THE_CLI)
        )

        scheduled, between_steps = (
            instance.add_run(dg.DagsterRun("clips_build", status=dg.DagsterRunStatus.STARTED)) for _ in range(2)
        )
        with locked_by_a_run(project, instance, between_steps):
            tags_of_a_holder = dict(instance.get_run_by_id(between_steps.run_id).tags)
        instance.add_run_tags(scheduled.run_id, tags_of_a_holder)  # as a kill leaves them

        def statuses_after_a_tick():
            defs.resolve_sensor_def("clips_killed_builds")(dg.build_sensor_context(instance))
            return [instance.get_run_by_id(one.run_id).status.value for one in (run, scheduled, between_steps)]

        with FileLock(project.private / "lock"):
            assert statuses_after_a_tick() == ["STARTED"] * 3
        assert statuses_after_a_tick() == ["FAILURE", "FAILURE", "STARTED"]


@pytest.fixture
def ui(built_config):
    port = free_port()
    process = start("ui", "-c", built_config, "--port", port)
    try:
        assert f"127.0.0.1:{port}" in process.stdout.readline()
        yield f"http://127.0.0.1:{port}"
    finally:
        process.terminate()
        process.communicate()


@pytest.mark.slow
def test_the_ui_shows_the_graph_and_the_checks_of_a_cli_run(page, ui):
    page.set_default_timeout(60_000)
    page.goto(f"{ui}/asset-groups")
    page.get_by_text("synthesis", exact=True).first.wait_for()
    page.goto(f"{ui}/assets/clips/log_files")
    page.get_by_text("views-2026-03.parquet").first.wait_for()
    page.goto(f"{ui}/assets/clips/cohorts?view=checks")
    page.get_by_text("cohorts_suite").first.wait_for()
    page.get_by_text("All 3 expectations hold").first.wait_for()


def ask(ui, query):
    request = urllib.request.Request(
        f"{ui}/graphql", json.dumps({"query": query}).encode(), {"Content-Type": "application/json"}
    )
    with urllib.request.urlopen(request) as reply:
        return json.load(reply)["data"]


@pytest.mark.slow
def test_the_ui_knows_the_run_and_the_logs_files_and_a_changed_log_makes_the_events_stale(ui, built_config, log):
    runs = ask(ui, "{runsOrError {... on Runs {results {jobName status}}}}")["runsOrError"]["results"]
    assert runs == [{"jobName": "clips_build", "status": "SUCCESS"}]
    with open_instance(Project.open(built_config)) as instance:
        [seen] = instance.fetch_observations(dg.AssetKey(["clips", "log_files"]), limit=1).records
    first = seen.asset_observation.metadata["files"].records[0].data
    assert (Path(first["name"]).stat().st_size, file_digest(Path(first["name"]))) == (first["size"], first["sha256"])

    def stale():
        nodes = ask(ui, "{assetNodes {assetKey {path} staleStatus}}")["assetNodes"]
        return [node["assetKey"]["path"][-1] for node in nodes if node["staleStatus"] == "STALE"]

    assert stale() == []
    log.head(100).to_parquet(built_config.with_name("other.parquet"))
    built_config.write_text(built_config.read_text().replace(str(Path(first["name"]).parent), "other.parquet"))
    wait_until(lambda: time.sleep(1) or stale() == ["events"])
