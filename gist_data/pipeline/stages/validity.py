"""Runs the validity audit."""

from typing import Any

from gist_data.audit.validity import audit_validity
from gist_data.config import Endpoint
from gist_data.pipeline.audits import STAGES_OF_THE_SIDES, audited_tables, rounded
from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Facts, Stage, model_of

_MAX_TOKENS = 4_000


def _panel_models(build: Build) -> list[Endpoint]:
    return build.config.validity.models if build.request.send_real_histories else []


def _settings(build: Build) -> Any:
    return audited_tables(build), list(map(model_of, _panel_models(build)))


def _compute(build: Build) -> Facts:
    chats = [build.chat(endpoint, max_tokens=_MAX_TOKENS) for endpoint in _panel_models(build)]
    sides, rng = build.sides(0), build.key.rng("validity audit")
    return rounded(audit_validity(build.warehouse, sides, build.config, build.embedder, rng, chats))


STAGE = Stage(
    name="validity",
    asset="validity",
    group="audits",
    description="Whether profilers rank on histories as on control users.",
    compute=_compute,
    upstream=("oracle", "splits", "embeddings", *STAGES_OF_THE_SIDES),
    settings=_settings,
)
