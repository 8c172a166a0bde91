"""The simulated catalogue: videos with a topic, a length, a popularity, a caption and, mostly, the platform's label."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd

_WORDS = tomllib.loads(Path(__file__).with_name("topics.toml").read_text(encoding="utf-8"))
TOPICS = _WORDS["topics"]

# For each kind of caption: its share of the videos, and the share of those that the platform labels.
_KINDS = {"plain": (0.35, 0.9), "insider": (0.45, 0.85), "shared": (0.1, 0.5), "says_little": (0.1, 0.3)}


def make_videos(count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Returns one row for each video.

    `topic`, which indexes TOPICS, and `thing` within it are the truth. `category` and `area` are the platform's labels.
    """
    names = list(TOPICS)
    topics = rng.permutation(np.arange(count) % len(names))
    shares, labelled_shares = np.array(list(_KINDS.values())).T
    kinds = rng.choice(len(_KINDS), count, p=shares)
    is_labelled = rng.random(count) < labelled_shares[kinds]
    topic_of_caption: dict[str, str] = {}
    ids = [f"v{number:06x}" for number in rng.choice(16**6, count, replace=False)]
    captions = [
        _caption(names[topic], list(_KINDS)[kind], topic_of_caption, rng)
        for topic, kind in zip(topics, kinds, strict=True)
    ]
    return pd.DataFrame(
        {
            "video_id": ids,
            "topic": topics,
            "thing": [thing for thing, _ in captions],
            "caption": [caption for _, caption in captions],
            "category": pd.Series(names[topic] for topic in topics).where(is_labelled),
            "area": pd.Series(TOPICS[names[topic]]["area"] for topic in topics).where(is_labelled),
            "duration_ms": (1000 * np.clip(rng.lognormal(3.1, 0.5, count), 8, 120)).astype(int),
            "popularity": rng.lognormal(0, 1, count),
        }
    )


def _caption(topic: str, kind: str, topic_of_caption: dict[str, str], rng: np.random.Generator) -> tuple[str, str]:
    """Draws a thing, and a caption for it that no other topic has, so that each caption has one true topic."""

    def any_of(options: list[str]) -> str:
        return options[rng.integers(len(options))]

    area = TOPICS[topic]["area"]
    things_by_kind = TOPICS[topic] | {"shared": _WORDS["areas"][area], "says_little": _WORDS["says_little"]}
    frame = any_of(_WORDS["frames"])
    thing = any_of(things_by_kind[kind])
    text = frame.format(thing, day=rng.integers(2, 60)) + any_of(_WORDS["endings"])
    text = text[0].upper() + text[1:]
    if topic_of_caption.setdefault(text, topic) != topic:
        return _caption(topic, "insider", topic_of_caption, rng)
    return thing, text
