"""Attacks trial releases under a guarantee. The histories do not wait for it, since ε alone sets the noise."""

from gist_data.audit.refits import MoreNoise
from gist_data.pipeline.stage import Stage, StageInputs
from gist_data.pipeline.stages.noisy_weights import pools_with
from gist_data.pipeline.stages.refitting import STAGES_OF_THE_TRIALS, attack_trials, refitter_of, summary_of
from gist_data.pipeline.store import Summary


def _compute(inputs: StageInputs) -> Summary:
    if not inputs.protection.is_guaranteed:
        return {}
    least = MoreNoise()
    findings, refits = attack_trials(inputs, refitter_of(inputs), least, attempt=0)
    return summary_of(inputs, least, pools_with(inputs, least.items), findings, refits)


STAGE = Stage(
    name="trials",
    group="synthesis",
    description="Attacks on trial releases from fresh splits, for the private audit. Only with privacy.epsilon.",
    compute=_compute,
    upstream=STAGES_OF_THE_TRIALS,
    settings=("cohorts", "oracle"),
    is_used=lambda config: bool(config.privacy.epsilon),
)
