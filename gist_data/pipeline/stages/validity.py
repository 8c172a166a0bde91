"""Runs the validity audit."""

from typing import Any

from gist_data.audit.advice import advice_for
from gist_data.audit.validity import audit_validity
from gist_data.config import Endpoint
from gist_data.pipeline.settings import model_of
from gist_data.pipeline.stage import Stage, StageInputs
from gist_data.pipeline.stages.auditing import STAGES_OF_THE_SIDES, audited_tables, rounded
from gist_data.pipeline.stages.circumstances import STAGES_OF_THE_ADVICE, circumstances_of
from gist_data.pipeline.store import Summary

_MAX_TOKENS = 4_000


def _panel_models(inputs: StageInputs) -> list[Endpoint]:
    return inputs.config.validity.models if inputs.send_real_histories else []


def _tables_and_models(inputs: StageInputs) -> Any:
    return audited_tables(inputs), list(map(model_of, _panel_models(inputs)))


def _compute(inputs: StageInputs) -> Summary:
    chats = [inputs.models.chat(endpoint, max_tokens=_MAX_TOKENS) for endpoint in _panel_models(inputs)]
    sides, rng = inputs.real_data.sides(0), inputs.key.rng("validity audit")
    result = audit_validity(inputs.warehouse, sides, inputs.config, inputs.models.embedder, rng, chats)
    if result["verdict"] == "warn":
        result["advice"] = advice_for("validity", circumstances_of(inputs))
    return rounded(result)


STAGE = Stage(
    name="validity",
    group="audits",
    description="Whether profilers rank on histories as on control users.",
    compute=_compute,
    upstream=("oracle", "splits", "embeddings", *STAGES_OF_THE_ADVICE, *STAGES_OF_THE_SIDES),
    also_depends_on=_tables_and_models,
    also_reads=("validity",),
    asks_an_llm=lambda config: bool(config.validity.models),
)
