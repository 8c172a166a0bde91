"""Taste, order and drift of histories beside control users', on the same released items, averaged over five keys.

It reads the build's tables and shares no code with the audit, so that each can check the other.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.builds import builds_of, parse_options
from benchmarks.common import print_table
from gist_data.pipeline.build import Build

OWNERS = 2_000
PAIRED_EVENTS = 100
FEWEST_FOR_RETRIEVAL = 8
CUTOFF = 20
FEWEST_FOR_DRIFT = 6

HISTORIES = f"""
    select history_id as owner, item_key, category_id, signal
    from history_events join pool_items using (item_key)
    where period = 0 and history_id[2:]::integer <= {OWNERS} order by owner, position
"""
CONTROL = """
    select user_key as owner, item_key, category_id, signal
    from sampled_events join sampled_users using (user_key) join pool_items using (item_key)
    where period = 0 and panel = 'control' and not is_light
        and item_key in (select item_key from history_events where period = 0)
    order by owner, time_us, md5(item_key::varchar)
"""


def closeness(liked: pd.DataFrame, words: sparse.csr_matrix) -> float:
    """The mean over people of the mean cosine between two of their items in one category."""
    some = liked.sample(frac=1, random_state=0).groupby("owner").head(PAIRED_EVENTS)
    pairs = some.merge(some, on=["owner", "category_id"]).query("row_x < row_y")
    cosines = np.asarray(words[pairs["row_x"]].multiply(words[pairs["row_y"]]).sum(axis=1)).ravel()
    return pd.Series(cosines).groupby(pairs["owner"].to_numpy()).mean().mean()


def retrieval(liked: pd.DataFrame, vectors: NDArray) -> float:
    """NDCG for a hidden quarter of each person's items, retrieved by the mean embedding of the rest."""
    rng, gains, scores = np.random.default_rng(0), 1 / np.log2(2 + np.arange(CUTOFF)), []
    for _, rows in liked.groupby("owner")["row"]:
        if len(rows) >= FEWEST_FOR_RETRIEVAL:
            hidden, known = np.split(rng.permutation(rows), [len(rows) // 4])
            similarity = vectors @ vectors[known].mean(axis=0)
            similarity[known] = -np.inf
            scores.append(gains @ np.isin(np.argsort(-similarity)[:CUTOFF], hidden) / gains[: len(hidden)].sum())
    return float(np.mean(scores))


def staying(events: pd.DataFrame) -> float:
    """How much more often an event is in the category of the one before than it is once shuffled."""

    def share(rows: pd.DataFrame) -> float:
        before = rows.groupby("owner")["category_id"].shift()
        return (rows["category_id"] == before)[before.notna()].groupby(rows["owner"]).mean().mean()

    return share(events) - np.mean([share(events.sample(frac=1, random_state=seed)) for seed in range(5)])


def starting_or_stopping(events: pd.DataFrame) -> float:
    """The share of categories with many positives that have none in the first, or the last, third of the events."""
    by_owner = events.groupby("owner")
    placed = events.assign(place=(by_owner.cumcount() + 0.5) / by_owner["owner"].transform("size"))
    spans = placed[placed["signal"] <= 1].groupby(["owner", "category_id"])["place"].agg(["size", "min", "max"])
    spans = spans[spans["size"] >= FEWEST_FOR_DRIFT]
    return ((spans["min"] > 1 / 3) | (spans["max"] < 2 / 3)).mean()


def measure(build: Build) -> dict[str, float]:
    fidelity = build.summary("fidelity")
    items = build.warehouse.frame("select item_key, item_text from pool_items join items using (item_key) order by all")
    words = TfidfVectorizer(stop_words="english").fit_transform(items["item_text"])
    vectors = build.models.embedder.embed(items["item_text"].tolist())
    figures = {}
    for side, query in (("real", CONTROL), ("histories", HISTORIES)):
        events = build.warehouse.frame(query)
        events["row"] = np.searchsorted(items["item_key"], events["item_key"])
        liked = events[events["signal"] <= 1].drop_duplicates(["owner", "item_key"])
        figures[f"Closeness within a category, {side}"] = closeness(liked, words)
        figures[f"NDCG@{CUTOFF} for a hidden quarter, {side}"] = retrieval(liked, vectors)
        figures[f"Staying in a category beyond chance, {side}"] = staying(events)
        figures[f"Categories that start late or stop early, {side}"] = starting_or_stopping(events)
    for name, row in fidelity["measures"].items():
        if "real_value" in row:
            title = f"The audit's {name.replace('_', ' ')}"
            figures |= {f"{title}, real": row["real_value"], f"{title}, histories": row["synthetic_value"]}
    rates = {
        f"Tuned rate: {name.replace('_', ' ')}": rate for name, rate in build.summary("histories")["style"].items()
    }
    return dict(sorted(figures.items())) | rates | {"Real or drawn, AUC": fidelity["real_or_drawn_auc"]}


def main() -> None:
    options = parse_options(__doc__)
    means = {
        name: pd.DataFrame(map(measure, builds_of(name, options)), dtype=float).mean() for name in options.data_sets
    }
    print_table(["Measure", *means], pd.concat(means, axis=1).itertuples())


if __name__ == "__main__":
    main()
