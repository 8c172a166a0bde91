"""Samples real users' events."""

from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from gist_data.pipeline.stage import Stage, StageInputs, copied_from
from gist_data.synthesis.measure.sequences import member_figures
from gist_data.synthesis.neighbours import Neighbours
from gist_data.synthesis.participants import make_samples

_EVENTS_A_TASK = 300_000


def _compute(inputs: StageInputs) -> None:
    profiles = inputs.summaries["profiles"]
    sequences = make_samples(
        inputs.warehouse,
        inputs.workers,
        inputs.shards,
        share=profiles["share"],
        sequence_share=profiles["sequence_share"],
    )
    user_keys = sequences["user_key"].to_numpy()
    cuts = [*np.unique([0, *np.searchsorted(user_keys, user_keys[::_EVENTS_A_TASK])]), len(user_keys)]
    whole_users = [sequences.slice(start, stop - start) for start, stop in pairwise(cuts)]
    measure = partial(member_figures, neighbours=Neighbours.read(inputs.folder), rule=inputs.config.oracle)
    inputs.warehouse.put("member_figures", pa.concat_tables(inputs.workers.map_here(measure, whole_users)))


STAGE = Stage(
    name="samples",
    group="synthesis",
    description="Bounded samples of real users' events. The audits use one, and taste, order and drift the other.",
    compute=_compute,
    upstream=("events", "panels", "taxonomy", "item_pools", "neighbours", "profiles"),
    settings=("oracle",),
    tables=("sampled_events", "sampled_users", "member_figures"),
    lineage=copied_from("events", "user_key", "item_key", "time_us", "signal"),
)
