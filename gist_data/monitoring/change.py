"""Decides whether a model got worse from one release to the next, where histories cannot be paired."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from gist_data.monitoring.points import Point

WORSE = "worse"
_LUCK_OF_RELEASES = 0.02  # they differ by up to this much in ways that no interval or baseline shows
_REACH = 2.576  # of a 99% interval. At 95%, a steady model would get a false alarm in one year of four.


@dataclass(frozen=True)
class Change:
    since: str  # the version that it is compared with
    verdict: str  # worse, harder_release, better, easier_release, no_difference or not_comparable
    reason: str
    difference: float | None = None
    interval: list[float] | None = None


@dataclass(frozen=True)
class _Shift:
    size: float
    standard_error: float

    @classmethod
    def between(cls, old: Point, new: Point) -> "_Shift":
        return cls(new.score - old.score, math.hypot(old.standard_error, new.standard_error))

    @property
    def chance(self) -> float:
        """Returns the largest shift that may be chance. The releases' luck and the histories' are independent."""
        return math.hypot(_LUCK_OF_RELEASES, _REACH * self.standard_error)

    @property
    def is_clear(self) -> bool:
        return abs(self.size) > self.chance

    def explains(self, other: "_Shift") -> bool:
        """Says whether the rest of the other shift may be chance. This one's own error counts only if it is clear."""
        rest = _Shift(other.size - self.size, math.hypot(self.standard_error, other.standard_error))
        if self.size * other.size <= 0:
            return False
        return abs(other.size) - abs(self.size) <= other.chance or (self.is_clear and not rest.is_clear)


def change_of(old: Point, new: Point, old_baselines: Mapping[str, Point], new_baselines: Mapping[str, Point]) -> Change:
    """The strongest baseline is the control. It cannot change, so it moves only with the release."""
    shift = _Shift.between(old, new)
    reach = _REACH * shift.standard_error

    def change(verdict: str, reason: str) -> Change:
        if new.model != old.model:
            reason += f" The model was {old.model}, and is now {new.model}."
        return Change(old.version, verdict, reason, shift.size, [shift.size - reach, shift.size + reach])

    if not shift.is_clear:
        return change(
            "no_difference",
            f"It moved by {shift.size:+.3f} since {old.version}. Up to {shift.chance:.3f} may be chance.",
        )
    has_fallen = shift.size < 0
    verdict = WORSE if has_fallen else "better"
    moved = f"It {'fell' if has_fallen else 'rose'} by {abs(shift.size):.3f} since {old.version}"
    shared = sorted(old_baselines.keys() & new_baselines.keys())
    if not shared:
        return change(verdict, f"{moved}. No baseline was scored on both releases, to show how far they differ.")
    name = max(shared, key=lambda name: old_baselines[name].score + new_baselines[name].score)
    control = _Shift.between(old_baselines[name], new_baselines[name])
    if control.explains(shift):
        verdict = "harder_release" if has_fallen else "easier_release"
    return change(verdict, f"{moved}, while {name} moved by {control.size:+.3f}.")
