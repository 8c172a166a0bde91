"""Released labels against those that people gave, through real builds under simulated users."""

import csv
import itertools
import json
import os
import shutil
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks.common import DATA, benchmark_key, parser, print_table
from benchmarks.texts import mind, reddit, simulate
from gist_data.config import DEFAULT_EMBEDDING_MODEL, Embedding
from gist_data.release.read import Release
from gist_data.text.embeddings import Embedder
from tests.support.chat_server import ChatServer
from tests.support.commands import gist
from tests.support.labeller import topic_labeller
from tests.support.projects import build, build_by_command, released_items

MODELS = ("all-MiniLM-L6-v2", "all-MiniLM-L12-v2")
HEADER = ("Categories", "BCubed precision", "Recall", "F", "Items released", "Topics present", "With a category")
_ITEMS_OF_A_PRESENT_TOPIC = 3


@dataclass(frozen=True)
class Agreement:
    """A topic is present with three released items, and has a category when it is the commonest topic of one."""

    categories: int
    precision: float
    recall: float
    released: float
    topics: int
    present: int
    with_a_category: int

    @property
    def f(self) -> float:
        return 2 * self.precision * self.recall / (self.precision + self.recall)

    @property
    def cells(self) -> tuple[object, ...]:
        counts = (f"{count} of {self.topics}" for count in (self.present, self.with_a_category))
        return self.categories, self.precision, self.recall, self.f, f"{self.released:.0%}", *counts


def bcubed(topics_by_category: pd.DataFrame) -> tuple[float, float]:
    """Returns the precision and the recall, from the items of each topic in each category."""
    table = topics_by_category.to_numpy()
    precision, recall = ((table**2 / table.sum(axis=axis, keepdims=True)).sum() / table.sum() for axis in (0, 1))
    return precision, recall


def agreement(release: Path, texts: pd.DataFrame) -> Agreement:
    items = released_items(release).merge(texts, left_on="object_text", right_on="text")
    table = pd.crosstab(items["topic"], items["category_id"])
    precision, recall = bcubed(table)
    return Agreement(
        categories=table.shape[1],
        precision=precision,
        recall=recall,
        released=len(items) / len(texts),
        topics=texts["topic"].nunique(),
        present=int((table.sum(axis=1) >= _ITEMS_OF_A_PRESENT_TOPIC).sum()),
        with_a_category=table.idxmax().nunique(),
    )


def built(folder: Path, texts: pd.DataFrame, settings: str = "", *, users: int = 2_000) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    config = simulate(folder, texts, users=users) + settings
    (folder / "gist.toml").write_text(config)
    return build(folder / "gist.toml")


def built_from_public_texts(folder: Path, texts: pd.DataFrame, settings: str = "", *, users: int = 2_000) -> Path:
    """Any of these texts may be released, so that labels are measured apart from the threshold on viewers."""
    return built(folder, texts, f"min_viewers = 0\n{settings}[cohorts]\ntotal_histories = 300\n", users=users)


def llm_settings(model: str, url: str, items: int, *, path: Path | None = None) -> str:
    path_line = f"path = {json.dumps(str(path))}\n" if path else ""
    return f'[taxonomy]\nlabel_items = {items}\n{path_line}[taxonomy.llm]\nmodel = "{model}"\nbase_url = "{url}"\n'


def scripted_labeller(texts: pd.DataFrame) -> ChatServer:
    topics = dict(zip(texts["text"], texts["topic"], strict=True))
    areas = texts.groupby("topic")["area"].first()
    return ChatServer(topic_labeller(topics, areas.to_dict(), error_rate=0.05))


def from_embeddings(folder: Path) -> None:
    forums, news = reddit(), mind()
    eight_topics = np.random.default_rng(1).choice(forums["topic"].unique(), 8, replace=False)
    sets = {
        "Reddit": forums,
        "MIND": news,
        "Eight of the forums": forums[forums["topic"].isin(eight_topics)],
        "Reddit and MIND together": pd.concat([forums, news]).replace(
            {"topic": {"MLB baseball": "Baseball", "professional golf": "Golf"}}
        ),
    }
    print_table(
        ("From embeddings", *HEADER),
        ((name, *agreement(built_from_public_texts(folder, texts), texts).cells) for name, texts in sets.items()),
    )


def from_scripted_llm(folder: Path) -> None:
    forums = reddit()
    # Numbered repeats stand in for a catalogue of this size.
    repeated = pd.concat(forums.assign(text=forums["text"] + f" (part {part})") for part in range(1, 8))
    rows = []
    for name, texts, users in (("Reddit", forums, 2_000), ("Its titles in seven parts", repeated, 8_000)):
        with scripted_labeller(texts) as server:
            release = built_from_public_texts(folder, texts, llm_settings("scripted", server.url, 20_000), users=users)
        self_agreement, cells = Release.open(release).manifest["labels"]["agreement"], agreement(release, texts).cells
        for built in (".gist", "releases"):  # or the estimate would leave out the labels that this build kept
            shutil.rmtree(folder / built)
        estimate = gist("preview", "-c", folder / "gist.toml", "--json").json["labelling"]
        tokens = sum(len(request.prompt) for request in server.requests) / 3.3
        figures = (estimate["items"], len(server.requests), estimate["requests"], estimate["input_tokens"] / tokens)
        rows.append((name, *figures, self_agreement, *cells))
    extra = ("Items labelled", "Requests", "Estimated", "Estimated text, relative to sent", "Agreement")
    print_table(("From a script that errs on 5%", *extra, *HEADER), rows)


def from_real_llm(folder: Path, model: str, url: str) -> None:
    """Four forums, which a CPU can label: once into their own names, and once into the model's own taxonomy."""
    forums = reddit()
    texts = forums[forums["topic"].isin(["Baseball", "Minecraft", "Wine", "Knitting"])].groupby("topic").head(25)
    folder.mkdir(parents=True, exist_ok=True)
    forum_names = folder / "own.csv"
    texts[["topic", "area"]].drop_duplicates().to_csv(forum_names, header=["name", "parent"], index=False)
    rows = []
    for name, path in (("The forums' names", forum_names), ("Its own", None)):
        settings = llm_settings(model, url, len(texts), path=path) + "concurrency = 1\ntimeout = 1800\n"
        release = built_from_public_texts(folder / "build", texts, settings, users=300)
        items = released_items(release).merge(texts, left_on="object_text", right_on="text")
        accuracy = (items["category_name"] == items["topic"]).mean() if path else "–"
        self_agreement = Release.open(release).manifest["labels"].get("agreement")
        rows.append((name, accuracy, self_agreement, *agreement(release, texts).cells))
        print_table((f"Taxonomy, with {model}", "Accuracy", "Agreement", *HEADER), rows)


def by_model(folder: Path) -> None:
    sets = (reddit(), mind())
    rows = []
    for name, precision in itertools.product(MODELS, ("fp32", "int8")):
        model = DEFAULT_EMBEDDING_MODEL.replace(MODELS[0], name)
        settings = f'[embedding]\nmodel = "{model}"\nprecision = "{precision}"\n'
        scores = [agreement(built_from_public_texts(folder, texts, settings), texts).f for texts in sets]
        rows.append((name, precision, *scores))
    print_table(("Embedding model", "Precision", "F on Reddit", "F on MIND"), rows)


def speed() -> None:
    news = pd.read_csv(DATA / "mind/news.tsv", sep="\t", header=None, quoting=csv.QUOTE_NONE).fillna("")
    titles, abstracts = news[3], news[4]
    sets = (titles.tolist(), (titles + " " + abstracts)[:600].tolist())
    rows = []
    for name, precision in itertools.product(MODELS, ("fp32", "int8")):
        embedding = Embedding(model=DEFAULT_EMBEDDING_MODEL.replace(MODELS[0], name), precision=precision)
        rows.append((name, precision, *(round(texts_a_second(texts, embedding)) for texts in sets)))
    print_table(("Embedding model", "Precision", "MIND's titles a second", "With their abstracts"), rows)


def texts_a_second(texts: list[str], embedding: Embedding) -> float:
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, GIST_DATA_CACHE=cache):
        embedder = Embedder(embedding)
        embedder.prepare(["load the model first"])
        started = time.perf_counter()
        return embedder.prepare(texts) / (time.perf_counter() - started)


def unedited_movietweetings(folder: Path, settings: str = "") -> tuple[int, float]:
    """Returns the number of categories in use, and the share of histories that have the commonest."""
    shutil.rmtree(folder, ignore_errors=True)
    files = DATA / "movietweetings"
    gist("init", files / "ratings.dat", "--items", files / "movies.dat", "-c", folder / "gist.toml")
    (folder / "gist.toml").write_text((folder / "gist.toml").read_text() + settings)
    release = Release.open(build_by_command(folder / "gist.toml"))
    gist("evaluate", release.folder, "--model", "baseline/all", "-n", 100, "--results", folder / "results")
    holders = release.labels("oracle")["category_id"].value_counts()
    return len(holders), holders.max() / release.manifest["counts"]["histories"]


def main() -> None:
    arguments = parser(__doc__)
    parts = ("embeddings", "scripted", "movietweetings", "models", "speed")
    arguments.add_argument("parts", nargs="*", default=parts, help=", ".join(parts))
    arguments.add_argument("--llm", nargs=2, metavar=("MODEL", "URL"), help="measure this model instead")
    options = arguments.parse_args()
    os.environ["GIST_DATA_KEY"] = benchmark_key(0)
    folder = options.folder / "labels"
    if options.llm:
        from_real_llm(options.folder / "real-llm", *options.llm)
        return
    if "embeddings" in options.parts:
        from_embeddings(folder)
    if "scripted" in options.parts:
        from_scripted_llm(folder)
    if "movietweetings" in options.parts:
        print_table(
            ("MovieTweetings: categories in use", "Histories with the commonest"), [unedited_movietweetings(folder)]
        )
    if "models" in options.parts:
        by_model(folder)
    if "speed" in options.parts:
        speed()


if __name__ == "__main__":
    main()
