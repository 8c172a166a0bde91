"""`paper` against results from GISTBench's own scorer."""

import json

import numpy as np
import pytest

from gist_data.evaluation.data.history import History
from gist_data.evaluation.tasks.interests.metrics import score
from gist_data.evaluation.tasks.interests.outcome import Claim
from gist_data.evaluation.tasks.interests.protocols.paper import is_verified
from gist_data.evidence import SIGNALS, EvidenceRule


def cases(shared, name):
    found = list(map(json.loads, (shared / "golden" / f"{name}.jsonl").read_text().splitlines()))
    assert len(found) == 300
    return found


def test_verification(shared):
    for case in cases(shared, "verify"):
        ids = np.array([item for item, _ in case["rows"]], dtype=str)
        signals = np.array([SIGNALS.index(signal) for _, signal in case["rows"]], dtype=int)
        items, flags = History("", None, ids, signals, signals).signal_flags()
        present = [index for index, signal in enumerate(SIGNALS) if case[f"has_{signal}"]]
        kept = flags[np.isin(items, case["kept_ids"])].sum(axis=0)
        assert is_verified(kept, EvidenceRule(), present) == case["expected_verified"], case["id"]


def test_scores(shared):
    for case in cases(shared, "scores"):
        claims = [
            Claim(
                interest["name"],
                interest["category_id"] if case["use_taxonomy"] else None,
                interest["verified"],
                None,
                interest["correct"],
                interest["backing"],
            )
            for interest in case["interests"]
        ]
        scores = score(claims, oracle_size=case["oracle_count"])
        found = {"ig_f1": scores.ig_f1, "is": scores.specificity, "harmonic_mean": scores.score}
        assert found == pytest.approx(case["expected"]), case["id"]
