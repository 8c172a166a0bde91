"""Writes the simulated platform's log, captions and config, as a real platform's team would have them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from gist_data.demo.people import make_regions, make_survey
from gist_data.demo.videos import TOPICS, make_videos
from gist_data.demo.viewers import Tastes, make_tastes, make_views
from gist_data.errors import GistError
from gist_data.storage.files import write_text

FIRST_DAY = pd.Timestamp("2026-03-01")
_MONTHS = 3
_VISITORS_ACTIVITY = 0.04  # as a share of a regular user's
_WRITTEN_NAMES = ("gist.toml", "logs", "captions.jsonl", "users.csv", "survey.csv")
_MARK = "# A simulated short-video platform, written by `gist-data demo`."
_CONFIG = f"""{_MARK}
format_version = 2
name = "clips"
license = "cc0-1.0"

[events]
path = "logs/*.parquet"
user = "uid"
item = "video_id"
time = "ts"

[signals]
explicit_negative = "reported"
explicit_positive = "liked or shared"
implicit_positive = "watch_ms >= 0.8 * duration_ms"
implicit_negative = "watch_ms < 3000"

[items]
path = "captions.jsonl"
id = "video_id"
text = ["caption"]
category = "category"  # the platform labels most videos; a classifier places the rest
parent = "area"

[embedding]
precision = "fp32"  # "int8" embeds a large catalogue sooner, once the model is converted

[window]
days = 30
next = true  # also release the following 30 days, for `evaluate --task future`

# To slice scores by region:
# [users]
# path = "users.csv"
# segment = "region"
"""


@dataclass(frozen=True)
class Platform:
    """The truth behind the files, which no build sees."""

    config_path: Path
    tastes: Tastes
    videos: pd.DataFrame


def write_platform(
    folder: Path, *, users: int = 4_000, visitors: int = 1_000, videos: int = 4_200, seed: int = 0
) -> Platform:
    """Visitors are further users, who watch too little for a cohort."""
    config_path = folder / "gist.toml"
    is_ours = config_path.is_file() and config_path.read_bytes().startswith(_MARK.encode())
    if not is_ours:
        if any((folder / name).exists() for name in _WRITTEN_NAMES):
            raise GistError(f"{folder} holds files that the demo would overwrite. Give the demo an empty folder.")
        write_text(config_path, _CONFIG)

    rng = np.random.default_rng(seed)
    catalogue = make_videos(videos, rng)
    tastes = make_tastes(users + visitors, len(TOPICS), _MONTHS, rng)
    views = make_views(tastes, catalogue, FIRST_DAY, rng)
    is_visit = views["uid"].isin(tastes.user_ids[users:])
    views = views[~is_visit | (np.random.default_rng(seed).random(len(views)) < _VISITORS_ACTIVITY)]
    without_truth = catalogue[["video_id", "caption", "category", "area"]]
    write_text(folder / "captions.jsonl", without_truth.to_json(orient="records", lines=True, force_ascii=False))
    write_text(folder / "users.csv", make_regions(tastes, rng).to_csv(index=False))
    write_text(folder / "survey.csv", make_survey(tastes, rng).to_csv(index=False))
    (folder / "logs").mkdir(exist_ok=True)
    for month, rows in views.groupby(views["ts"].dt.to_period("M")):
        draft = folder / "logs" / ".draft"
        rows.to_parquet(draft, index=False)
        draft.replace(folder / "logs" / f"views-{month}.parquet")
    return Platform(config_path, tastes, catalogue)
