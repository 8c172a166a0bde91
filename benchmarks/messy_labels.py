"""Labels on catalogues with the faults of real ones. It calls the labelling alone, with every item common."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from benchmarks.common import DATA, parser, print_table
from benchmarks.labels import bcubed
from benchmarks.taxonomy import KUAIREC, labelled_items
from benchmarks.texts import mind, reddit
from gist_data.config import LABELLING_EMBEDDING_MODEL, MULTILINGUAL_EMBEDDING_MODEL, Config, Embedding
from gist_data.engine.warehouse import Warehouse
from gist_data.taxonomy.catch_alls import catch_alls, sample_of_labels
from gist_data.taxonomy.labeller import Labeller
from gist_data.taxonomy.model import Labels, Taxonomy
from gist_data.text.spread import SpreadEmbedder

FOR_LABELS, FOR_A_COLUMN = Embedding(model=LABELLING_EMBEDDING_MODEL), Embedding(precision="int8")
E5, MULTILINGUAL = Embedding(model="intfloat/e5-small-v2"), Embedding(model=MULTILINGUAL_EMBEDDING_MODEL)
NUMBERED = tuple(f"{{}} (part {part})" for part in range(1, 15))
REUPLOADED = (
    *("{}", "[Reupload] {}", "{} | HD", "{} #shorts", "{} - Episode IV", "{}, part two", "{} (full version)"),
    *("REPOST: {}", "{} [4K remaster]", "{} - final part", "Watch: {}", "{} (mirror)", "{} pt. 3", "{} (subtitled)"),
)
Rows = Iterator[tuple[object, ...]]


def labeller_with(embedding: Embedding) -> Labeller:
    unused_log = {"events": {"path": "-", "user": "-", "item": "-"}, "signals": {"implicit_positive": "true"}}
    return Labeller(Config.model_validate({"name": "benchmark", **unused_log}), SpreadEmbedder(embedding), None, {})


def items_of(texts: pd.DataFrame) -> pd.DataFrame:
    blanks = dict.fromkeys(("source_parent", "listed_categories"))
    columns = {"item_text": texts["text"], "source_category": texts["topic"], "is_common": True, **blanks}
    return pd.DataFrame(columns).reset_index(drop=True)


def from_texts(texts: pd.DataFrame, embedding: Embedding, kept: Taxonomy | None = None) -> Labels:
    return labeller_with(embedding).from_texts(items_of(texts), kept)[0]


def f_of(labels: Labels, texts: pd.DataFrame) -> float:
    precision, recall = bcubed(
        pd.crosstab(texts["topic"].to_numpy()[labels.is_sure], labels.category_ids[labels.is_sure])
    )
    return 2 * precision * recall / (precision + recall)


def cells(texts: pd.DataFrame, embedding: Embedding) -> tuple[int, float]:
    labels = from_texts(texts, embedding)
    return len(labels.taxonomy.categories), f_of(labels, texts)


def repeated(texts: pd.DataFrame, forms: tuple[str, ...]) -> pd.DataFrame:
    return pd.concat([texts.assign(text=texts["text"].map(form.format)) for form in forms], ignore_index=True)


def beauty() -> pd.DataFrame:
    items = pd.read_parquet(DATA / "amazon-beauty/items.parquet").dropna(subset=["title", "category"])
    return items.rename(columns={"title": "text", "category": "topic", "parent": "area"})


def swapped(topics: pd.Series, share: float, rng: np.random.Generator) -> pd.Series:
    """Gives that share of the items the label of a random item from another category."""
    true, changed = topics.to_numpy(), topics.to_numpy(copy=True)
    for row in rng.choice(len(true), round(share * len(true)), replace=False):
        while changed[row] == true[row]:
            changed[row] = true[rng.integers(len(true))]
    return pd.Series(changed, topics.index)


def dropped_shares(texts: pd.DataFrame, *, common: int | None = None) -> tuple[float, float]:
    """Swaps a tenth of the labels, and returns the share of those that become unsure, and that of the others."""
    topics = swapped(texts["topic"], 0.1, np.random.default_rng(0))
    items = items_of(texts.assign(topic=topics)).assign(is_swapped=(topics != texts["topic"]).to_numpy())
    with Warehouse() as warehouse:
        warehouse.put("items", items)
        sample = sample_of_labels(warehouse)
    items = items.sample(common or len(items), random_state=0)
    labels, _ = labeller_with(FOR_A_COLUMN).from_column(items, None, sample)
    is_swapped = items["is_swapped"].to_numpy()
    return 1 - labels.is_sure[is_swapped].mean(), 1 - labels.is_sure[~is_swapped].mean()


def repeats() -> Rows:
    forums = reddit()
    texts = forums[forums["topic"].isin(sorted(set(forums["topic"]))[::2])].groupby("topic").head(25)
    yield "Twelve forums, 25 titles each", "Categories", "F"
    yield "Once", *cells(texts, FOR_LABELS)
    yield "In 14 numbered parts", *cells(repeated(texts, NUMBERED), FOR_LABELS)
    yield "In 14 re-uploads, each worded otherwise", *cells(repeated(texts, REUPLOADED), FOR_LABELS)


def models() -> Rows:
    captions = labelled_items(KUAIREC).drop_duplicates("item_text").sample(3_000, random_state=0)
    kuairec = pd.DataFrame({"text": captions["item_text"], "topic": captions["source_category"]})
    yield "Model", "Texts", "Categories", "F"
    for embedding in (FOR_LABELS, MULTILINGUAL, E5):
        for name, texts in (("Reddit", reddit()), ("MIND", mind())):
            yield embedding.model, name, *cells(texts, embedding)
    yield MULTILINGUAL.model, "KuaiRec", *cells(kuairec, MULTILINGUAL)


def swaps() -> Rows:
    products, films = beauty(), pd.read_csv(DATA / "movielens/movies.csv").rename(columns={"title": "text"})
    yield "A tenth of the labels swapped", "Of those, unsure", "Of the others"
    yield "amazon-beauty's categories", *dropped_shares(products)
    yield "The same, where only 1,000 items are common", *dropped_shares(products, common=1_000)
    yield "Their parents", *dropped_shares(products.assign(topic=products["area"]))
    yield "MIND's subcategories", *dropped_shares(mind())
    yield "Reddit's forums", *dropped_shares(reddit())
    one_genre = films[~films["genres"].str.contains(r"\||no genres")]
    yield "MovieLens's films of one genre", *dropped_shares(one_genre.assign(topic=one_genre["genres"]))


def planted_catch_alls() -> Rows:
    embedder = SpreadEmbedder(FOR_A_COLUMN)
    yield "A catch-all with 5%, 20% or 60% of the items", "Found, of 9", "Real labels taken for one"
    for name, texts in (("amazon-beauty", beauty()), ("MIND", mind()), ("Reddit", reddit())):
        found: list[str] = []
        for seed, share in enumerate((0.05, 0.2, 0.6) * 3):
            shuffled = texts.sample(frac=1, random_state=seed).reset_index(drop=True)
            planted = shuffled.assign(topic=shuffled["topic"].mask(shuffled.index < share * len(texts), "Planted"))
            sample = planted.groupby("topic").head(1_500 // planted["topic"].nunique())
            found += catch_alls(sample["text"].tolist(), sample["topic"], embedder)
        yield name, found.count("Planted"), ", ".join(label for label in found if label != "Planted") or "none"


def months() -> Rows:
    """Each month has its own half of the titles. In the second, some topics are new and some have gone."""
    yield "Second month", "Topics new, gone", "Categories before", "Kept", "Added", "F", "F afresh"
    for name, texts in (("Reddit", reddit()), ("MIND", mind())):
        for seed, changes in ((0, 0), (1, 0), (2, 3), (3, 3)):
            shuffled = texts.sample(frac=1, random_state=seed)
            large = shuffled["topic"].value_counts().loc[lambda sizes: sizes >= 40].index
            new, gone = np.random.default_rng(seed).choice(sorted(large), (2, changes), replace=False)
            first, second = shuffled[::2], shuffled[1::2]
            first, second = first[~first["topic"].isin(new)], second[~second["topic"].isin(gone)]
            before = from_texts(first, FOR_LABELS).taxonomy
            after = from_texts(second, FOR_LABELS, before)
            counts = len(before.ids), len(after.taxonomy.ids & before.ids), len(after.taxonomy.ids - before.ids)
            yield name, f"{changes}, {changes}", *counts, f_of(after, second), cells(second, FOR_LABELS)[1]


PARTS: dict[str, Callable[[], Rows]] = {
    "repeats": repeats,
    "models": models,
    "swaps": swaps,
    "catch-alls": planted_catch_alls,
    "months": months,
}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    for part in arguments.parse_args().parts:
        header, *rows = PARTS[part]()
        print_table(header, rows)


if __name__ == "__main__":
    main()
