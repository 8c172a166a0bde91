"""What `privacy.exclude_categories` catches of a subject's items that were filed elsewhere, and what else it drops."""

import numpy as np
import pandas as pd

from benchmarks.common import DATA, print_table
from benchmarks.texts import mind, reddit
from gist_data.config import Embedding
from gist_data.taxonomy.excluded import near_any
from gist_data.taxonomy.model import fit_sample
from gist_data.text.embeddings import Embedder

SUBJECTS, FEWEST_TEXTS, MISFILED = 20, 40, 0.2


def beauty() -> pd.DataFrame:
    items = pd.read_parquet(DATA / "amazon-beauty/items.parquet").dropna(subset=["title", "category"])
    return pd.DataFrame({"text": items["title"], "topic": items["category"]}).drop_duplicates("text").iloc[::3]


def caught_and_dropped(texts: pd.DataFrame, embedder: Embedder) -> tuple[int, str, str]:
    """Each subject is excluded in turn, with a fifth of its texts left among the others."""
    rng, sizes, shares = np.random.default_rng(0), texts["topic"].value_counts(), []
    for topic in rng.permutation(sizes.index[sizes >= FEWEST_TEXTS])[:SUBJECTS]:
        is_on_subject = (texts["topic"] == topic).to_numpy()
        is_example = is_on_subject & (rng.random(len(texts)) > MISFILED)
        examples = fit_sample(texts["text"][is_example].tolist(), 1_000)
        is_near = near_any([examples], texts["text"][~is_example].tolist(), embedder)
        shares.append([is_near[is_on_subject[~is_example]].mean(), is_near[~is_on_subject[~is_example]].mean()])
    caught, dropped = np.mean(shares, axis=0)
    return len(shares), f"{caught:.0%}", f"{dropped:.1%}"


def main() -> None:
    embedder = Embedder(Embedding(precision="int8"))
    data_sets = {"Reddit": reddit(), "MIND": mind(), "Amazon Beauty": beauty()}
    print_table(
        ("Titles", "Subjects", "Misfiled items caught", "Other items dropped"),
        ((name, *caught_and_dropped(texts, embedder)) for name, texts in data_sets.items()),
    )


if __name__ == "__main__":
    main()
