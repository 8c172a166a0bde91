"""The embedding judge against MIND's subcategories, and the oracle's floor against the demo's planted interests."""

from collections import Counter

import duckdb
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchmarks.common import parser, print_table
from benchmarks.taxonomy import MIND, labelled_items
from benchmarks.texts import MIND_NAMES
from gist_data.config import Embedding
from gist_data.demo.platform import FIRST_DAY, Platform, write_platform
from gist_data.demo.videos import TOPICS
from gist_data.evaluation.data.history import Catalogue
from gist_data.evaluation.judges.embedding import EmbeddingJudge
from gist_data.evaluation.tasks.interests.protocols.citations import identify
from gist_data.evidence import SIGNALS, EvidenceRule
from gist_data.text.embeddings import Embedder
from gist_data.text.phrases import phrases

THRESHOLDS = (0.1, 0.15, 0.2, 0.25, 0.3, 0.35)


def rates(judge: EmbeddingJudge, labels: pd.Series, names: dict[str, str], threshold: float) -> NDArray:
    """Returns the share of off-subject articles kept, the precision if half of the citations are such, and recall."""
    rows = []
    for label, name in names.items():
        is_kept = judge.fits(name, np.arange(len(labels))) >= threshold
        recall = is_kept[labels == label].mean()
        false_rate = is_kept[labels != label].mean()
        rows.append((false_rate, recall / max(recall + false_rate, 1e-9), recall))
    return np.mean(rows, axis=0)


def specificity(judge: EmbeddingJudge, labels: pd.Series, names: dict[str, str]) -> float:
    """Returns the share of five hidden articles that the judge finds among 45 on other subjects."""
    rng = np.random.default_rng(0)
    shares_found = []
    for label, name in list(names.items()) * 50:
        hidden = rng.choice(np.flatnonzero(labels == label), 5, replace=False)
        others = rng.choice(np.flatnonzero(labels.isin(MIND_NAMES) & (labels != label)), 45, replace=False)
        shares_found.append(identify(judge, name, hidden, others, rng)[0] / 5)
    return float(np.mean(shares_found))


def frequent_words(texts: pd.Series) -> str:
    counts = Counter(word for text in texts for word in phrases(text) if " " not in word)
    return " ".join(word for word, _ in counts.most_common(5))


def planted_f1(platform: Platform, rule: EvidenceRule) -> float:
    """Compares the rule on each simulated user's first month, by true topic, with the interests they were given."""
    videos, tastes = platform.videos[["video_id", "topic"]], platform.tastes
    users = pd.DataFrame({"uid": tastes.user_ids, "number": range(len(tastes.user_ids))})
    database = duckdb.connect()
    database.register("videos", videos)
    database.register("users", users)
    cells = database.execute(
        """
        select number, topic, case when reported then 3 when liked or shared then 0
            when watch_ms >= 0.8 * duration_ms then 1 when watch_ms < 3000 then 2 end as signal,
            count(distinct video_id)
        from read_parquet(?) join videos using (video_id) join users using (uid)
        where ts < ? group by all having signal is not null
        """,
        [str(platform.config_path.parent / "logs/*.parquet"), FIRST_DAY + pd.Timedelta(days=30)],
    ).fetchnumpy()
    user, topic, signal, count = cells.values()
    counts = np.zeros((len(users), len(TOPICS), len(SIGNALS)), dtype=int)
    counts[user, topic, signal] = count
    is_eligible = counts.sum(axis=(1, 2)) >= 10
    inferred = rule.is_interest(counts, counts.sum(axis=1, keepdims=True))[is_eligible]
    planted = tastes.interests[0][is_eligible]
    return 2 * (inferred & planted).sum() / (inferred.sum() + planted.sum())


def main() -> None:
    options = parser(__doc__).parse_args()
    items = labelled_items(MIND).reset_index()
    labels, texts = items["source_category"], items["item_text"]
    catalogue = Catalogue(items["item_id"].tolist(), texts.tolist(), Embedder(Embedding()))
    judge = EmbeddingJudge(catalogue)
    plain = EmbeddingJudge(catalogue, feedback_weight=0)
    subjects = list(MIND_NAMES.items())
    choosing, held_out = dict(subjects[0::2]), dict(subjects[1::2])
    print_table(
        ("Threshold", "Off-subject kept, first half", "The same, second half", "Its precision", "Its recall"),
        (
            (threshold, rates(judge, labels, choosing, threshold)[0], *rates(judge, labels, held_out, threshold))
            for threshold in THRESHOLDS
        ),
    )
    words = {label: frequent_words(texts[labels == label]) for label in MIND_NAMES}
    print_table(
        ("Specificity", "Good name", "Five frequent words"),
        (
            (title, specificity(variant, labels, MIND_NAMES), specificity(variant, labels, words))
            for title, variant in (("The name's embedding alone", plain), ("With its nearest items (the judge)", judge))
        ),
    )
    platform = write_platform(options.folder / "demo", visitors=0)
    floors = (0, 0.03, 0.05, 0.08, 0.1)
    print_table(
        ("Floor", "F1 on planted interests"),
        ((floor, planted_f1(platform, EvidenceRule(floor=floor))) for floor in floors),
    )


if __name__ == "__main__":
    main()
