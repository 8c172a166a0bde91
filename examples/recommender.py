"""A recommender on real users: a low-rank model of the demo's own log, against the item-kNN baseline.

    gist-data demo
    python recommender.py demo/releases/clips/1.0.0 demo/gist.toml demo/logs

Nothing leaves the machine, and the runs stay in the project's .gist/real.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.decomposition import TruncatedSVD

from gist_data import Event, Ranking, compare, evaluate


def train(views: pd.DataFrame) -> Callable[[list[Event]], Ranking]:
    users, _ = pd.factorize(views["uid"])
    items, item_ids = pd.factorize(views["video_id"].astype(str))
    watched = sparse.csr_array((np.ones(len(views)), (users, items))).sign()
    factors = TruncatedSVD(32, random_state=0).fit(watched).components_

    def low_rank(events: list[Event]) -> Ranking:
        """Real histories have the platform's own item ids, so the model knows them."""
        liked = item_ids.isin([event.item_id for event in events if event.signal.endswith("positive")])
        return Ranking(item_ids[np.argsort(-factors[:, liked].sum(axis=1) @ factors)[:20]])

    return low_rank


def main(release: str, config: str, logs: str) -> dict:
    # It must not have seen what it is to predict, so it learns only from the days up to the first window's end.
    last_day = json.loads(Path(release, "manifest.json").read_text())["settings"]["window"]["end"]
    log = pd.read_parquet(logs)
    is_known = log["ts"].dt.date <= pd.Timestamp(last_day).date()
    recommender = train(log[is_known & (log["watch_ms"] >= 0.8 * log["duration_ms"])])

    for model in ("baseline/item-knn", recommender):
        evaluate(release, model, task="future", real=config)
    return compare(Path(config).parent / ".gist/real", "baseline/item-knn", "low_rank")


if __name__ == "__main__":
    print(main(*sys.argv[1:])["markdown"])
