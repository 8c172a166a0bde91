"""Gathers what the audits' advice is derived from."""

from collections.abc import Iterator

import pandas as pd

from gist_data.audit.advice import Change, Circumstances
from gist_data.audit.item_forecast import ItemForecast
from gist_data.config import AFRESH
from gist_data.config.sources import Items
from gist_data.pipeline.stage import StageInputs
from gist_data.synthesis.pools import drawable_categories
from gist_data.synthesis.viewers import UNIT, item_totals
from gist_data.synthesis.windows import periods

STAGES_OF_THE_ADVICE = (
    "windows",
    "panels",
    "noisy_items",
    "item_counts",
    "excluded_items",
    "profiles",
    "noise",
)
_FEWEST_EVENTS = 5


def circumstances_of(inputs: StageInputs) -> Circumstances:
    config, warehouse, members = inputs.config, inputs.warehouse, inputs.real_data.sides(0).members
    more_noise, rho = inputs.summaries["noise"]["more_noise"], inputs.protection.rho
    category_ids = drawable_categories(warehouse)
    is_distinct = ~pd.DataFrame({"owner": members.owner, "item": members.item}).duplicated().to_numpy()
    items = ItemForecast(
        views=item_totals(warehouse, "clipped_views", periods(config)) / UNIT,
        sigma=inputs.summaries["noisy_items"]["sigma"],
        more_noise=more_noise["items"],
        min_viewers=config.items.min_viewers,
        viewers=item_totals(warehouse, "viewers", periods(config))[0],
        category=pd.Index(members.category_ids).get_indexer(category_ids),
        held=members.only(is_distinct).counts.sum(axis=2),
        seed=int(inputs.key.rng("advice").integers(2**63)),
    )
    return Circumstances(
        members=inputs.summaries["profiles"]["members"],
        categories=len(members.category_ids),
        periods=periods(config),
        rho=sum(rho.values()) / more_noise["tastes"] ** 2,
        items=items,
        lengths=members.lengths,
        window_days=config.window.days if config.events.time else None,
        can_choose_categories=not (
            config.items.category or config.taxonomy.path or config.taxonomy.keep not in (None, AFRESH)
        ),
        changes=list(_possible_changes(inputs)),
    )


def _possible_changes(inputs: StageInputs) -> Iterator[Change]:
    """A longer window is not among them: it brings rare items as fast as it brings views."""
    config = inputs.config
    usual_viewers = Items.model_fields["min_viewers"].default
    if config.items.min_viewers > usual_viewers:
        yield Change(f"Set items.min_viewers = {usual_viewers}", min_viewers=usual_viewers)

    def eligible(events: int, *, in_both: bool) -> float:
        """As a multiple of today's, and coarse, since advice is published."""
        count = inputs.warehouse.value(
            "select count(*) from panels "
            "where panel = 'member' and events >= $events and (next_events >= $events or not $in_both)",
            events=events,
            in_both=in_both,
        )
        return round(count / inputs.summaries["panels"]["member"], 1)

    if config.window.next:
        yield Change("Set window.next = false", members=eligible(config.cohorts.min_events, in_both=False), periods=0.5)
    if (fewer := max(config.cohorts.min_events // 2, _FEWEST_EVENTS)) < config.cohorts.min_events:
        # Such light users have few interests, so each counts for half.
        gain = (1 + eligible(fewer, in_both=config.window.next)) / 2
        yield Change(f"Set cohorts.min_events = {fewer}", members=gain)
    for words, times_the_rho in inputs.protection.less_noise():
        yield Change(words, rho=times_the_rho)
    if config.items.min_viewers:
        yield Change("If anyone may see your whole catalogue, set items.min_viewers = 0", min_viewers=0)
