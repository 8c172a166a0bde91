"""Real texts with the labels that people gave them, and simulated users who watch them."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import DATA
from gist_data.demo.platform import FIRST_DAY
from gist_data.demo.viewers import make_tastes, make_views
from gist_data.sources.screening import Screen

# MIND's subcategories that are a subject and have 12 articles or more, under model-written names.
MIND_NAMES = {
    "football_nfl": "NFL football",
    "newspolitics": "US politics",
    "newscrime": "crime news",
    "weathertopstories": "weather events",
    "baseball_mlb": "MLB baseball",
    "newsworld": "world news",
    "football_ncaa": "college football",
    "basketball_nba": "NBA basketball",
    "newsscienceandtechnology": "science and technology",
    "autosnews": "car news",
    "travelarticle": "travel destinations",
    "finance-companies": "company business news",
    "health-news": "health news",
    "basketball_ncaa": "college basketball",
    "icehockey_nhl": "NHL ice hockey",
    "finance-real-estate": "real estate",
    "mma": "mixed martial arts",
    "recipes": "cooking recipes",
    "golf": "professional golf",
    "racing": "motor racing",
    "movienews": "movie news",
    "lifestyleroyals": "the royal family",
}
_CONFIG = """name = "texts"
[events]
path = {log}
user = "uid"
item = "video_id"
time = "ts"
[signals]
explicit_negative = "reported"
explicit_positive = "liked or shared"
implicit_positive = "watch_ms >= 0.8 * duration_ms"
implicit_negative = "watch_ms < 3000"
[items]
path = {items}
text = ["text"]
"""


def reddit() -> pd.DataFrame:
    """Returns `text` as a build screens it, with its `topic` and `area`. Every set here has these columns."""
    return _screened(pd.read_csv(DATA / "reddit/titles.csv"))


def mind() -> pd.DataFrame:
    news = pd.read_csv(DATA / "mind/news.tsv", sep="\t", header=None, quoting=csv.QUOTE_NONE)
    titles = pd.DataFrame({"text": news[3], "topic": news[2].map(MIND_NAMES), "area": news[1]}).dropna()
    usual_area = titles.groupby("topic")["area"].transform(lambda areas: areas.mode()[0])
    return _screened(titles.assign(area=usual_area))


def simulate(folder: Path, texts: pd.DataFrame, *, users: int = 2_000, seed: int = 0) -> str:
    """Writes the items and one month of the demo's viewers on them. Returns a config that ends inside [items]."""
    rng = np.random.default_rng(seed)
    videos = pd.DataFrame(
        {
            "video_id": [f"i{number}" for number in range(len(texts))],
            "topic": pd.factorize(texts["topic"], sort=True)[0],
            "thing": "",  # so these viewers have no taste within a topic
            "duration_ms": 20_000,
            "popularity": rng.lognormal(0, 0.5, len(texts)),
        }
    )
    folder.mkdir(parents=True, exist_ok=True)
    tastes = make_tastes(users, videos["topic"].nunique(), 1, rng)
    make_views(tastes, videos, FIRST_DAY, rng).to_parquet(folder / "log.parquet")
    texts.assign(video_id=videos["video_id"].to_numpy()).to_parquet(folder / "items.parquet")
    return _CONFIG.format(**{name: json.dumps(str(folder / f"{name}.parquet")) for name in ("log", "items")})


def _screened(texts: pd.DataFrame) -> pd.DataFrame:
    texts = texts.assign(text=texts["text"].map(Screen()))
    return texts.loc[texts["text"] != "", ["text", "topic", "area"]].drop_duplicates("text").reset_index(drop=True)
