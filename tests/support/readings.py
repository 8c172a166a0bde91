"""Made-up logs of ten users, and what `init` and a build's first two stages make of them."""

import tomllib
from dataclasses import dataclass

import pandas as pd

from gist_data.config import Config, validated
from gist_data.engine.shards import Workers
from gist_data.onboarding.draft import draft_config
from gist_data.project.raw_files import span_of
from gist_data.sources.events import read_events
from gist_data.sources.items import read_items
from gist_data.sources.locate import locate
from gist_data.sources.opt_outs import read_opt_outs
from gist_data.sources.summary import LogSummary

START = pd.Timestamp("2026-03-01 09:00")
ITEMS = pd.DataFrame({"video_id": [f"v{n}" for n in range(12)], "title": [f"How to bake loaf {n}" for n in range(12)]})
BY_HAND = {
    "name": "test",
    "events": {"path": "log.parquet", "user": "user_id", "item": "video_id", "time": "timestamp"},
    "items": {"path": "items.csv", "text": ["title"]},
}


def log_of(rows_of_view, views=60):
    """`rows_of_view(n)` gives the columns of the nth view, or of each of its rows. `after` delays one by seconds."""
    rows = []
    for n in range(views):
        view_rows = rows_of_view(n)
        for row in view_rows if isinstance(view_rows, list) else [view_rows]:
            time = int(START.timestamp()) + 11 * 3_600 * n + row.get("after", 0)
            rows.append({"user_id": f"u{n // 6}", "video_id": f"v{(n + n // 12) % 12}", "timestamp": time} | row)
    return pd.DataFrame(rows, dtype=object).drop(columns="after", errors="ignore")


@dataclass
class Reading:
    config: Config
    summary: LogSummary
    to_do: str  # what `init` said

    @property
    def signals(self):
        """Likes, finished views, skips and dislikes."""
        return tuple(self.summary.signals.values())

    @property
    def stop(self):
        """Why a build would stop."""
        return self.summary.refusal(self.config.events) or " ".join(self.summary.undecided(self.config.events))


def read(folder, log, items=ITEMS, **sections):
    """By the config that `init` writes, or with `signals` by one that is written by hand."""
    log.convert_dtypes().to_parquet(folder / "log.parquet")  # reading text takes several times as long to plan
    items.to_csv(folder / "items.csv", index=False)
    settings, to_do = BY_HAND, []
    if "signals" not in sections:
        paths = str(folder / "log.parquet"), str(folder / "items.csv")
        draft = draft_config(*paths, preset=None, folder=folder, encoding="utf-8")
        settings, to_do = tomllib.loads(draft.text), draft.to_do
    settings = settings | {name: settings.get(name, {}) | changes for name, changes in sections.items()}
    config = validated(Config, settings, origin="gist.toml", context={"folder": folder})
    catalogue = read_items(config, locate(config.items.path, "items.path")).items
    files, workers = locate(config.events.path, "events.path"), Workers(config.engine, str(folder / "work"))
    summary = read_events(
        config, files, catalogue, read_opt_outs([]), workers, user_secret="secret", span=span_of(config)
    )
    return Reading(config, summary, " ".join(to_do))
