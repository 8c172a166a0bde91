"""Eight readers' stored answers under `judged`, with a frontier model's stored verdicts as the judge."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import DATA, print_table
from gist_data import Interest
from gist_data.config import Embedding
from gist_data.evaluation.data.benchmark import Benchmark, Case
from gist_data.evaluation.data.history import Catalogue, History
from gist_data.evaluation.judges.function import FunctionJudge
from gist_data.evaluation.tasks.interests.answers import Answer
from gist_data.evaluation.tasks.interests.protocols.judged import Judged
from gist_data.evidence import SIGNALS, EvidenceRule
from gist_data.storage.cache import Cache
from gist_data.storage.files import content_seed
from gist_data.text.embeddings import Embedder

MODEL = "The frontier model"
STORED = {
    "The platform's labels": "labels",
    "Broad areas, or the site's sections": "broad",
    "baseline/clusters": "clusters",
    "baseline/keywords": "keywords",
    "One broad name": "one broad",
    "Vague names": "vague",
    "Lists as names": "lists",
}


def answers_in(row: dict) -> dict[str, list[Interest]]:
    stored = {
        reader: [Interest(entry["interest"], entry["item_ids"]) for entry in entries]
        for reader, entries in row["answers"].items()
    }
    model, ids = stored["model"], [item["id"] for item in row["items"]]
    rng = np.random.default_rng(content_seed(ids))

    def with_mistakes(interest: Interest) -> Interest:
        others = [item_id for item_id in ids if item_id not in interest.item_ids]
        cited = [str(rng.choice(others)) if rng.random() < 0.15 else item_id for item_id in interest.item_ids]
        return Interest(interest.name, cited)

    return {
        MODEL: model,
        "The same, with no citations": [Interest(interest.name) for interest in model],
        "The same, with 15% of its citations wrong": list(map(with_mistakes, model)),
        "The same, with every second interest left out": model[::2],
        **{label: stored[reader] for label, reader in STORED.items()},
        "Right names that cite everything": [Interest(interest.name, ids) for interest in model],
        "Right citations, each name denied": [Interest(f"Not into {one.name}", one.item_ids) for one in model],
    }


def benchmark_of(row: dict, embedder: Embedder) -> Benchmark:
    """The decoys are a second history, so that the protocol draws the very ones that the judge saw."""
    items = [*row["items"], *row["decoys"]]
    catalogue = Catalogue([item["id"] for item in items], [item["text"] for item in items], embedder)
    cases = []
    for name in ("items", "decoys"):
        events = [
            (catalogue.positions[item["id"]], SIGNALS.index(signal))
            for item in row[name]
            for signal in item.get("signals", SIGNALS[:1])
        ]
        history = History(name, catalogue, *np.array(events).T, np.full(len(events), "NaT", "datetime64[s]"))
        cases.append(Case(history, name, "test", frozenset()))
    return Benchmark("judged", "judged", catalogue, np.zeros(len(items), int), {}, cases, EvidenceRule())


def stored_judge(row: dict, number: int) -> Callable:
    text_of = {item["id"]: item["text"] for item in [*row["items"], *row["decoys"]]}
    about = {
        name: set() if verdict["is_several"] else {text_of[item_id] for item_id in verdict["about"]}
        for name, verdict in row["judges"][number].items()
    }

    def judge(names: list[str], texts: list[str]) -> list[list[int]]:
        # A name that we cut is the opening of the one that the judge saw.
        seen = [name if name in about else next(full for full in about if full.startswith(name)) for name in names]
        return [[position for position, text in enumerate(texts) if text in about[name]] for name in seen]

    return judge


def scores(path: Path) -> pd.DataFrame:
    """Returns a row for each history, judge and reader."""
    embedder, records = Embedder(Embedding()), []
    with tempfile.TemporaryDirectory() as folder:
        store = Cache(Path(folder) / "replies.db")
        for row in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
            benchmark = benchmark_of(row, embedder)
            for number in range(len(row["judges"])):
                protocol = Judged(benchmark, FunctionJudge(stored_judge(row, number), store))
                for reader, interests in answers_in(row).items():
                    outcome = protocol.mark_one(benchmark.cases[0], Answer(interests))
                    records.append((row["data"], row["is_real"], number, reader, outcome.scores["score"]))
    return pd.DataFrame(records, columns=["data", "is_real", "judge", "reader", "score"])


def main() -> None:
    table = scores(DATA / "judged" / "histories.jsonl")
    means = table.pivot_table("score", "reader", ["data", "judge"], sort=False)
    print_table(("Reader", *(f"{data}, judge {number + 1}" for data, number in means)), means.itertuples())
    of_model = table[(table["reader"] == MODEL) & (table["judge"] == 0)].pivot_table("score", "data", "is_real")
    print_table((MODEL, "Synthetic histories", "Real users"), of_model.itertuples())


if __name__ == "__main__":
    main()
