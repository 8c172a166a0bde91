"""The categories that embeddings give on MIND's articles and KuaiRec's captions, to read, and the speed of bf16."""

import pandas as pd
from sklearn.metrics import normalized_mutual_info_score

from benchmarks.common import DATA, parser, print_table
from benchmarks.labels import texts_a_second
from gist_data.config import MULTILINGUAL_EMBEDDING_MODEL, Config, Embedding, TaxonomySettings
from gist_data.sources.items import read_items
from gist_data.sources.locate import locate
from gist_data.taxonomy.discover import discover
from gist_data.text.embeddings import Embedder

MIND = {
    "path": str(DATA / "mind/news.tsv"),
    "columns": ["id", "category", "subcategory", "title", "abstract", "url", "in_title", "in_abstract"],
    "quote": "",
    "id": "id",
    "text": ["title", "abstract"],
    "category": "subcategory",
}
KUAIREC = {
    "path": str(DATA / "kuairec/kuairec_caption_category.csv"),
    "id": "video_id",
    "text": ["caption", "manual_cover_text", "topic_tag"],
    "fillers": ["UNKNOWN"],
    "category": "first_level_category_name",
}


def labelled_items(settings: dict[str, object]) -> pd.DataFrame:
    """Returns `item_text` as a build reads it, and the publisher's `source_category`."""
    unused_log = {"events": {"path": "-", "user": "-", "item": "-"}, "signals": {"implicit_positive": "true"}}
    config = Config.model_validate({"name": "benchmark", "items": settings, **unused_log})
    items = read_items(config, locate(settings["path"], "items.path")).items.to_pandas()
    return items.dropna(subset=["item_text", "source_category"])


def agreement(items: pd.DataFrame, embedding: Embedding, *, show_names: bool) -> float:
    texts, embedder = items["item_text"].tolist(), Embedder(embedding)
    taxonomy = discover(texts, embedder, TaxonomySettings(categories=30))
    assigned = taxonomy.assign(embedder.blocks(texts))
    if show_names:
        rows = [(category, items["source_category"][assigned == category.id]) for category in taxonomy.categories]
        print_table(
            ("Parent", "Name", "Items", "Mostly"),
            ((category.parent, category.name, len(labels), labels.mode()[0]) for category, labels in rows),
        )
    return normalized_mutual_info_score(items["source_category"], assigned)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--names", action="store_true", help="print the categories")
    arguments.add_argument("--speed", action="store_true", help="compare fp32 and bf16 on an empty cache instead")
    options = arguments.parse_args()
    mind = labelled_items(MIND)
    if options.speed:
        texts = mind["item_text"].tolist()
        rows = [
            (embedding.precision, texts_a_second(texts, embedding), agreement(mind, embedding, show_names=False))
            for embedding in (Embedding(), Embedding(precision="bf16"))
        ]
        print_table(("Precision", "MIND articles a second", "NMI"), rows)
        return
    rows = [
        ("MIND's subcategories", agreement(mind, Embedding(), show_names=options.names)),
        (
            "KuaiRec's first level",
            agreement(labelled_items(KUAIREC), Embedding(model=MULTILINGUAL_EMBEDDING_MODEL), show_names=options.names),
        ),
    ]
    print_table(("30 discovered categories against", "NMI"), rows)


if __name__ == "__main__":
    main()
