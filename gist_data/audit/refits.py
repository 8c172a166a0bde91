"""Makes and attacks trial releases, each without a fresh part of the members, until the intervals decide.

The labels stay as they are. The control has no part in it, so it influences nothing, not even the amount of noise.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gist_data.audit.findings import Finding, Trial, findings_of
from gist_data.audit.sides import Side
from gist_data.audit.targets import Shown, Targets
from gist_data.config import Config
from gist_data.synthesis.draw.histories import (
    DrawnEvents,
    Fit,
    Sampler,
    draw_events,
    draw_plan,
    tuned_sampler,
    tuned_style,
)
from gist_data.synthesis.draw.pools import Pool, pools_of
from gist_data.synthesis.draw.style import Style
from gist_data.synthesis.measure.items import COUNTS_SHARE
from gist_data.synthesis.measure.members import Members
from gist_data.synthesis.measure.noise import SeededNoise
from gist_data.synthesis.measure.tastes import measure_tastes
from gist_data.synthesis.neighbours import Neighbours
from gist_data.synthesis.weights import item_weights

_HISTORIES_PER_TRIAL = 300
# The scores are judged each time that the trials so far have left out this many members in all.
_LOOKS = (1_000, 3_000, 4_500, 6_500, 9_000, 12_000, 16_000)
_SPARE_EMPTY_TRIALS = 3  # by how many the trials with nothing to draw may outnumber the others
_LEFT_OUT_TO_GIVE_UP = 4_500
_ITEM_ATTACKS = ("item_likelihood", "rare_item_presence", "rare_item_overlap", "item_pairs")
_ITEMS_STEP = 1.2
_TASTES_STEP = 1.5


@dataclass(frozen=True)
class MoreNoise:
    """The factors by which the noise exceeds its minimum, on the items' counts and on the members' tastes."""

    items: float = 1
    tastes: float = 1

    def against(self, findings: list[Finding]) -> "MoreNoise":
        """Raises the kind of noise that protects against the attacks which did not pass."""
        attacks = {finding.attack for finding in findings if not finding.result.is_likely_to_pass}
        if not attacks:
            attacks = {finding.attack for finding in findings if finding.result.verdict != "pass"}
        more = self
        if not attacks.isdisjoint(_ITEM_ATTACKS):
            more = replace(more, items=round(self.items * _ITEMS_STEP, 2))
        if attacks.difference(_ITEM_ATTACKS):
            more = replace(more, tastes=round(self.tastes * _TASTES_STEP, 2))
        return more


@dataclass(frozen=True)
class Refitter:
    config: Config
    rho: dict[str, float]  # by part of the fit, with the least noise
    targets: Targets  # a sample of the users outside the control
    users: tuple[int, int]  # all members, and all light users outside the control
    members: Members
    clipped_views: NDArray  # of all those users, by period and item
    category_ids: NDArray  # by item; 0 where it could not be released
    neighbours: Neighbours

    def decide(self, more: MoreNoise, rng: np.random.Generator, *, most_refits: int) -> tuple[list[Finding], int]:
        """Returns the findings and the number of trials, or none of either if the noise leaves nothing to draw."""
        trials: list[Trial] = []
        findings: list[Finding] = []
        empty_trials = 0
        members_left_out, _ = self._left_out
        style = None
        for look in _LOOKS:
            while len(trials) < min(look / members_left_out, most_refits):
                was_used = self._split(rng)
                if sampler := self._sampler(was_used, more, rng):
                    # Its few rates hardly differ between splits, and tuning them takes longer than a trial.
                    style = style or tuned_style(sampler, rng, trial_histories=_HISTORIES_PER_TRIAL)
                    trials.append(Trial(was_used, self.targets.attack(self._release(sampler, style, rng))))
                    continue
                empty_trials += 1
                if empty_trials > len(trials) + _SPARE_EMPTY_TRIALS:
                    return [], 0
            findings = findings_of(self.targets, trials)
            verdicts = {finding.result.verdict for finding in findings}
            is_likely_to_pass = all(finding.result.is_likely_to_pass for finding in findings)
            is_hopeless = look >= _LEFT_OUT_TO_GIVE_UP and not is_likely_to_pass
            if verdicts == {"pass"} or "fail" in verdicts or is_hopeless or len(trials) == most_refits:
                break
        return findings, len(trials)

    @property
    def _left_out(self) -> list[int]:
        """How many sampled members and light users a trial leaves out: as many as a control takes, up to half."""
        sampled = np.bincount(self.targets.is_light, minlength=2)
        counts = np.minimum(self.config.panels.control * np.array(self.users), sampled / 2).round().astype(int)
        return [max(counts[0], 1), counts[1]]

    def _split(self, rng: np.random.Generator) -> NDArray:
        """Marks the targets whom a trial uses."""
        targets = self.targets
        was_used = np.ones(len(targets.is_light), dtype=bool)
        for is_light, count in enumerate(self._left_out):
            was_used[rng.choice(np.flatnonzero(targets.is_light == is_light), count, replace=False)] = False
        return was_used

    def _sampler(self, was_used: NDArray, more: MoreNoise, rng: np.random.Generator) -> Sampler | None:
        """Fits to those users. Returns None if the noise leaves nothing to draw."""
        targets, config = self.targets, self.config
        pools = pools_of(self._item_weights(was_used, more, rng), self.category_ids, config.oracle)
        if not all(len(pool.item_keys) for pool in pools):
            return None
        is_used_member = ~np.isin(self.members.user_keys, targets.user_keys[~was_used])
        members = self.members.only(np.flatnonzero(is_used_member))
        noise = SeededNoise(self.rho["tastes"] / more.tastes**2, rng)
        tastes, _ = measure_tastes(members, pools, config, noise)
        fit = Fit(tastes, pools, self.neighbours, config.oracle, has_times=False)
        return tuned_sampler(fit, rng, trial_histories=min(config.cohorts.total_histories, _HISTORIES_PER_TRIAL))

    def _release(self, sampler: Sampler, style: Style, rng: np.random.Generator) -> Shown:
        config, tastes = self.config, sampler.fit.tastes
        plan = draw_plan(tastes, min(config.cohorts.total_histories, _HISTORIES_PER_TRIAL), rng)
        histories = self._as_side(draw_events(sampler, style, plan, rng))
        draws = np.bincount(histories.item, minlength=self.clipped_views.size)
        pools = sampler.items.pools_as_drawn(style)
        draws += self._further_draws(draws, pools, config.cohorts.total_histories / len(histories) - 1, rng)
        segments = np.array([name or "" for name in tastes.cohort_segments], dtype=object)[plan.cohorts]
        return Shown(histories, draws, segments)

    def _item_weights(self, was_used: NDArray, more: MoreNoise, rng: np.random.Generator) -> NDArray:
        noise = SeededNoise(self.rho["items"], rng)
        left_out_views = ~was_used @ self.targets.clipped_views
        clipped_views = noise.add_to(self.clipped_views.ravel() - left_out_views, COUNTS_SHARE).reshape(
            self.clipped_views.shape
        )
        min_viewers = self.config.items.min_viewers
        return item_weights(
            clipped_views, noise.sigma(COUNTS_SHARE), min_viewers=min_viewers, rng=rng, more_noise=more.items
        )

    def _as_side(self, periods: list[DrawnEvents]) -> Side:
        columns = [
            (
                events.history,
                events.item_key + period * self.clipped_views.shape[1],
                events.category,
                events.signal,
                events.second,
            )
            for period, events in enumerate(periods)
        ]
        joined = np.concatenate(columns, axis=1)
        owner, item, category, signal, second = joined[:, np.argsort(joined[0], kind="stable")]
        return Side(owner, item, category, np.ones(len(owner), dtype=bool), signal, second, self.members.category_ids)

    def _further_draws(self, draws: NDArray, pools: list[Pool], times: float, rng: np.random.Generator) -> NDArray:
        """Draws how often the rest of a release would hold each item, since a trial draws only a few histories."""
        rates = np.zeros(self.clipped_views.shape)
        for pool, drawn, period_rates in zip(pools, draws.reshape(self.clipped_views.shape), rates, strict=True):
            category = np.unique(pool.category_ids, return_inverse=True)[1]
            draws_per_weight = np.bincount(category, drawn[pool.item_keys]) / np.bincount(category, pool.weights)
            period_rates[pool.item_keys] = times * pool.weights * draws_per_weight[category]
        return rng.poisson(rates.ravel())
