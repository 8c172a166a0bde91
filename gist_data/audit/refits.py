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
from gist_data.synthesis.draw.histories import DrawnEvents, Fit, draw_events, draw_plan, tuned_sampler
from gist_data.synthesis.draw.items import Pool, pools_of
from gist_data.synthesis.measure.items import COUNTS_SHARE
from gist_data.synthesis.measure.members import Members
from gist_data.synthesis.measure.noise import SeededNoise
from gist_data.synthesis.measure.tastes import measure_tastes
from gist_data.synthesis.weights import item_weights

_HISTORIES_A_TRIAL = 300
_LOOKS = (1_000, 3_000, 4_500, 6_500, 9_000, 12_000, 16_000)  # members left out, over all trials so far
_LEFT_OUT_TO_GIVE_UP = 4_500
_ITEM_ATTACKS = ("item_likelihood", "rare_item_presence", "rare_item_overlap")
_ITEMS_STEP, _TASTES_STEP = 1.2, 1.5


@dataclass(frozen=True)
class MoreNoise:
    """How many times the least noise the items' counts get, and the members' tastes."""

    items: float = 1
    tastes: float = 1

    def against(self, findings: list[Finding]) -> "MoreNoise":
        """More of the kind that the attacks which did not pass feed on."""
        attacks = {own.attack for own in findings if not own.result.is_likely_to_pass}
        attacks = attacks or {own.attack for own in findings if own.result.verdict != "pass"}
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
    says: NDArray  # of all those users, by period and item
    category_ids: NDArray  # by item; 0 where it could not be released

    def decide(self, more: MoreNoise, rng: np.random.Generator, *, most_refits: int) -> tuple[list[Finding], int]:
        """The findings, and the trials behind them. There are none where the noise mostly leaves nothing to draw."""
        trials: list[Trial] = []
        findings: list[Finding] = []
        empty = 0
        for look in _LOOKS:
            while len(trials) < min(look / self._left_out[0], most_refits):
                if trial := self._trial(more, rng):
                    trials.append(trial)
                elif (empty := empty + 1) > len(trials) + 3:
                    return [], 0
            findings = findings_of(self.targets, trials)
            verdicts = {own.result.verdict for own in findings}
            is_hopeless = look >= _LEFT_OUT_TO_GIVE_UP and not all(own.result.is_likely_to_pass for own in findings)
            if verdicts == {"pass"} or "fail" in verdicts or is_hopeless or len(trials) == most_refits:
                break
        return findings, len(trials)

    @property
    def _left_out(self) -> list[int]:
        """Of the sampled members and light users: as many as a control would take, and half of them at most."""
        sampled = np.bincount(self.targets.is_light, minlength=2)
        counts = np.minimum(self.config.panels.control * np.array(self.users), sampled / 2).round().astype(int)
        return [max(counts[0], 1), counts[1]]

    def _trial(self, more: MoreNoise, rng: np.random.Generator) -> Trial | None:
        targets, config = self.targets, self.config
        was_used = np.ones(len(targets.is_light), dtype=bool)
        for is_light, count in enumerate(self._left_out):
            was_used[rng.choice(np.flatnonzero(targets.is_light == is_light), count, replace=False)] = False
        pools = pools_of(self._item_weights(was_used, more, rng), self.category_ids, config.oracle)
        if not all(len(pool.item_keys) for pool in pools):
            return None
        members = self.members.only(np.flatnonzero(~np.isin(self.members.user_keys, targets.user_keys[~was_used])))
        tastes, _ = measure_tastes(members, pools, config, SeededNoise(self.rho["tastes"] / more.tastes**2, rng))
        plan = draw_plan(tastes, min(config.cohorts.total_histories, _HISTORIES_A_TRIAL), rng)
        sampler = tuned_sampler(
            Fit(tastes, pools, config.oracle, has_times=False), rng, trial_histories=len(plan.cohorts)
        )
        histories = self._as_side(draw_events(sampler, plan, rng))
        draws = np.bincount(histories.item, minlength=self.says.size)
        draws += self._further_draws(draws, pools, config.cohorts.total_histories / len(histories) - 1, rng)
        segments = np.array([name or "" for name in tastes.cohort_segments], dtype=object)[plan.cohorts]
        return Trial(was_used, targets.attack(Shown(histories, draws, segments)))

    def _item_weights(self, was_used: NDArray, more: MoreNoise, rng: np.random.Generator) -> NDArray:
        noise = SeededNoise(self.rho["items"], rng)
        says = noise.add_to(self.says.ravel() - ~was_used @ self.targets.says, COUNTS_SHARE).reshape(self.says.shape)
        min_viewers = self.config.items.min_viewers
        return item_weights(says, noise.sigma(COUNTS_SHARE), min_viewers=min_viewers, rng=rng, more_noise=more.items)

    def _as_side(self, periods: list[DrawnEvents]) -> Side:
        columns = [
            (own.history, own.item_key + period * self.says.shape[1], own.category, own.signal, own.second)
            for period, own in enumerate(periods)
        ]
        joined = np.concatenate(columns, axis=1)
        owner, item, category, signal, second = joined[:, np.argsort(joined[0], kind="stable")]
        return Side(owner, item, category, np.ones(len(owner), dtype=bool), signal, second, self.members.category_ids)

    def _further_draws(self, draws: NDArray, pools: list[Pool], times: float, rng: np.random.Generator) -> NDArray:
        """How often the rest of a whole release would hold each item. A trial draws only a few histories in full."""
        rates = np.zeros(self.says.shape)
        for pool, drawn, own in zip(pools, draws.reshape(self.says.shape), rates, strict=True):
            category = np.unique(pool.category_ids, return_inverse=True)[1]
            for_a_weight = np.bincount(category, drawn[pool.item_keys]) / np.bincount(category, pool.weights)
            own[pool.item_keys] = times * pool.weights * for_a_weight[category]
        return rng.poisson(rates.ravel())
