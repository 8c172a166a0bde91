"""Attacks the release itself, with the control as those who had no say: alone, and together with earlier releases.

One split cannot show that a release is safe, which the refits do. It can show that it is not.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gist_data.audit.findings import Finding, Trial, findings_of, strongest_auc, worst_of
from gist_data.audit.sides import Sample
from gist_data.audit.targets import Scores, Shown, Targets

_CONFIDENCE = 0.999  # some forty intervals are looked at, and chance should block no release
_BOUND_TOGETHER = 0.60
_USERS_PER_MERGE = 10


def audit_release(
    targets: Targets, sample: Sample, scores: Scores, earlier: Sequence[pd.DataFrame]
) -> dict[str, dict[str, Any]]:
    """`earlier` has the scores that other releases gave their targets, by user key."""
    alone = findings_of(targets, [Trial(sample.is_member, scores)], confidence=_CONFIDENCE)
    results = {"this_release": _summary(alone)}
    if earlier:
        frames = [frame.reindex(index=targets.user_keys, columns=list(scores)).fillna(0) for frame in earlier]
        summed = {name: scores[name] + sum(frame[name].to_numpy() for frame in frames) for name in scores}
        trial = Trial(sample.is_member, summed)
        results["together"] = _summary(
            findings_of(targets, [trial], confidence=_CONFIDENCE, lowest_bound=_BOUND_TOGETHER)
        )
    return results


def attack_a_merge(targets: Targets, sample: Sample, item_numbers: int) -> list[Finding]:
    """Attacks real members' events merged in tens, to show that the attacks can succeed."""
    merged = sample.side(sample.is_member & ~sample.is_light).merged(_USERS_PER_MERGE)
    shown = Shown(merged, np.bincount(merged.item, minlength=item_numbers), np.full(len(merged), ""))
    return findings_of(targets, [Trial(sample.is_member, targets.attack(shown))])


def _summary(findings: list[Finding]) -> dict[str, Any]:
    worst = worst_of(findings)
    return {
        "attack_auc": strongest_auc(findings),
        "failure": worst.in_words if worst.result.verdict == "fail" else None,
    }
