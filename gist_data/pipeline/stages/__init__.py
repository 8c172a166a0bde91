"""The stages of a build, in order. Each has a module of its own, since its imports say what code it depends on."""

from gist_data.pipeline.stages import (
    calendar,
    captions,
    categories,
    cohorts,
    embeddings,
    events,
    fidelity,
    history_events,
    item_counts,
    items,
    oracle,
    panels,
    pool_items,
    privacy,
    profiles,
    sampled_events,
    splits,
    validity,
    windows,
)

_MODULES = (
    captions,
    items,
    events,
    calendar,
    windows,
    panels,
    item_counts,
    embeddings,
    categories,
    pool_items,
    profiles,
    cohorts,
    sampled_events,
    history_events,
    oracle,
    splits,
    privacy,
    fidelity,
    validity,
)
STAGES = {module.STAGE.name: module.STAGE for module in _MODULES}
AUDITS = tuple(stage.name for stage in STAGES.values() if stage.group == "audits")
