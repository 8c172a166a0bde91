from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gist_data
from gist_data.release.read import Release
from gist_data.synthesis.holdout import held_out_items
from tests.support.projects import build


def table_reader(release, readers):
    """Looks each text up among the train split's labels."""
    opened = Release.open(release)
    train = pd.read_parquet(release / "data/train.parquet").merge(opened.labels("items")).merge(opened.taxonomy())
    table = dict(zip(train["object_text"], train["category_name"], strict=True))
    return lambda events: replace(readers, topic_of=table).right([event for event in events if event.text in table])


@pytest.mark.slow
def test_a_table_from_the_train_split_wins_unless_items_are_held_out(release, built_config, readers, tmp_path):
    built_config.write_text(built_config.read_text() + "splits = {holdout_items = 0.5, train = 0.4}\n")
    apart = build(built_config, "2.0.0")

    def score(folder, profiler):
        return gist_data.evaluate(folder, profiler, name="reader", results=tmp_path / "results")["score"]

    assert score(release, table_reader(release, readers)) > 0.5
    assert score(apart, table_reader(apart, readers)) <= 0.1
    assert score(apart, readers.right) == pytest.approx(score(release, readers.right), abs=0.05)
    test, others = (
        {
            text
            for name in names
            for path in apart.glob(f"*/{name}.parquet")
            for text in pd.read_parquet(path)["object_text"]
        }
        for names in (["test"], ["train", "validation"])
    )
    assert test and others and not test & others


@given(st.integers(0, 2**32), st.floats(0.1, 0.9))
def test_each_category_holds_out_its_share_and_equal_texts_stay_together(seed, share):
    rng = np.random.default_rng(seed)
    texts = [f"Video {n % 100}" if n < 100 else f"video  {n % 100}" for n in range(200)]
    items = pd.DataFrame(
        {"item_key": range(200), "category_id": np.arange(200) % 5, "object_text": texts, "weight": rng.pareto(1, 200)}
    )
    is_held_out = items["item_key"].isin(held_out_items(items, share, rng)).to_numpy()
    assert (is_held_out[:100] == is_held_out[100:]).all()
    assert np.abs(np.bincount(items["category_id"], is_held_out) / 2 - 20 * share).max() < 1
