"""Finds how much noise the privacy audit passes with."""

from dataclasses import asdict

from gist_data.audit.findings import worst_of
from gist_data.audit.refits import MoreNoise
from gist_data.display.progress import say
from gist_data.pipeline.stage import Stage, StageInputs
from gist_data.pipeline.stages.noisy_weights import pools_with
from gist_data.pipeline.stages.refitting import STAGES_OF_THE_TRIALS, attack_trials, refitter_of, summary_of
from gist_data.pipeline.stages.too_small import too_few_items
from gist_data.pipeline.store import Summary
from gist_data.synthesis.windows import FEWEST_MEMBERS, too_few_users

_MOST_ATTEMPTS = 10


def _compute(inputs: StageInputs) -> Summary:
    members, more_noise = inputs.summaries["profiles"]["members"], MoreNoise()
    if inputs.protection.is_guaranteed:
        return {"more_noise": asdict(more_noise)}
    if members < FEWEST_MEMBERS:
        raise too_few_users("the privacy audit could not decide", members, FEWEST_MEMBERS, inputs.config)
    refitter = refitter_of(inputs)
    for attempt in range(_MOST_ATTEMPTS):
        findings, refits = attack_trials(inputs, refitter, more_noise, attempt=attempt)
        pools = pools_with(inputs, more_noise.items)
        if not findings or not all(len(pool.item_keys) for pool in pools):
            break
        if worst_of(findings).result.verdict == "pass":
            summary = summary_of(inputs, more_noise, pools, findings, refits)
            if attempt:
                items_lost = summary["more_noise"]["items_lost"]
                say(f"  That passes. It cost {items_lost:.0%} of the items, and some fidelity")
            return summary
        more_noise = more_noise.against(findings)
        say(f"  {worst_of(findings).in_words}")
        say(f"  Trying more noise: {more_noise.items:g}x on the items' counts, and {more_noise.tastes:g}x on tastes")
    raise too_few_items(
        inputs, "the privacy audit does not pass with any noise that leaves items to draw", more_noise.items
    )


STAGE = Stage(
    name="noise",
    group="synthesis",
    description="Attacks on trial releases from fresh splits. Noise is added until they fail. Only with no guarantee.",
    compute=_compute,
    upstream=STAGES_OF_THE_TRIALS,
    settings=("cohorts", "oracle"),
    is_used=lambda config: not config.privacy.epsilon,
)
