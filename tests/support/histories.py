"""Histories that a test writes out by topic, on a release's items."""

import numpy as np

from gist_data.evaluation.data.benchmark import Case
from gist_data.evaluation.data.history import History
from gist_data.evidence import IMPLICIT_NEGATIVE, IMPLICIT_POSITIVE


def case_with(benchmark, liked, skipped=None):
    """Takes counts of items by topic. Returns the case, and its ids under each topic and under "skipped TOPIC"."""
    members = {benchmark.category_names[category]: items for category, items in benchmark.members.items()}
    groups = {topic: members[topic][:count] for topic, count in liked.items()}
    signals = [IMPLICIT_POSITIVE] * sum(map(len, groups.values()))
    groups |= {f"skipped {topic}": members[topic][liked.get(topic, 0) :][:n] for topic, n in (skipped or {}).items()}
    items = np.concatenate([*groups.values()])
    signals += [IMPLICIT_NEGATIVE] * (len(items) - len(signals))
    history = History("h", benchmark.catalogue, items, np.array(signals), np.full(len(items), "NaT", "datetime64[s]"))
    ids = {name: [benchmark.catalogue.ids[item] for item in group] for name, group in groups.items()}
    return Case(history, "0", "test", benchmark.interests_of(history)), ids
