"""Launches the build job from the command line, on the project's own Dagster instance, so that the UI shows it."""

import dagster as dg

from dagster_defs.factory import named_definitions
from dagster_defs.instance import LAUNCHED_BY_THE_CLI, fail_killed_runs, open_instance
from dagster_defs.names import Names
from dagster_defs.resources import continuing, run_config
from gist_data.pipeline.build import Build
from gist_data.project.folders import Project, checked_version
from gist_data.project.request import Request

_NO_CONSOLE_LOG = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def launch(
    project: Project, request: Request, *, job: str = "build", only: str | None = None, build: Build | None = None
) -> bool:
    """Whether the release is new. `only` materialises that asset alone, and `build` is one that is under way."""
    names, version = Names(project.config.name), checked_version(str(request.version))
    with project.lock(), open_instance(project) as instance, continuing(build):
        fail_killed_runs(instance, names.project)
        instance.add_dynamic_partitions(str(names.versions.name), [version])
        job_definition = named_definitions(project.config, project.config_path).resolve_job_def(names.of(job))
        try:
            result = job_definition.execute_in_process(
                run_config=run_config(names, project.config_path, request).to_config_dict() | _NO_CONSOLE_LOG,
                instance=instance,
                partition_key=version,
                asset_selection=[names.asset(only)] if only else None,
                tags=LAUNCHED_BY_THE_CLI,
            )
        except dg.Failure as failure:
            raise failure.__cause__ or failure from None
        release = names.asset("release")
        recorded = result.asset_materializations_for_node(release.to_python_identifier())
        [published] = [materialization for materialization in recorded if materialization.asset_key == release]
        return bool(published.metadata["is_new"].value)
