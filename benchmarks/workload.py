"""A large log with planted interests, written by DuckDB, and a way to time a command."""

import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np

from benchmarks.common import ROOT
from gist_data.demo.videos import TOPICS, make_videos

CONFIG = """name = "scale"
[events]
path = "log/*.parquet"
user = "uid"
item = "video_id"
time = "ts"
[signals]
explicit_negative = "reported"
explicit_positive = "liked"
implicit_positive = "watch_ms >= 0.8 * duration_ms"
implicit_negative = "watch_ms < 3000"
[items]
path = "captions.jsonl"
"""
AS_INIT_WRITES = '[embedding]\nprecision = "int8"\n'
GUARANTEE = "[window]\nstart = 2026-03-01\n[privacy]\nepsilon = 4\n"


@dataclass(frozen=True)
class Timing:
    seconds: float
    gigabytes: float
    cores: float  # busy on average

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.cores:.2f} cores, {self.gigabytes:.2f} GB"


def timed(*arguments: object, module: str = "gist_data") -> Timing:
    """Wall time, use of the cores and peak resident memory of a new process."""
    # Through a small parent, since a child's peak starts from that of the process that forked it.
    wrapper = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True); "
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); print(used.ru_maxrss, used.ru_utime + used.ru_stime)"
    )
    started = time.perf_counter()
    command = [sys.executable, "-c", wrapper, sys.executable, "-m", module, *map(str, arguments)]
    kilobytes, cpu_seconds = map(float, subprocess.check_output(command, cwd=ROOT).split())
    seconds = time.perf_counter() - started
    return Timing(seconds, kilobytes * 1024 / 1e9, cpu_seconds / seconds)


def write_workload(
    folder: Path, *, events: int, users: int, items: int = 20_000, bot_events: int = 0, visitors: int = 0
) -> Path:
    """In order of time, with text ids. Each user has three topics, and activity and popularity are skewed.

    Each of the `visitors` has two more events.
    """
    config = folder / "gist.toml"
    if config.exists():
        return config
    (folder / "log").mkdir(parents=True, exist_ok=True)
    videos = make_videos(items, np.random.default_rng(0))
    videos[["video_id", "caption"]].to_json(folder / "captions.jsonl", orient="records", lines=True)
    videos["place"] = videos.groupby("topic").cumcount()
    database = duckdb.connect()
    database.execute("set enable_progress_bar = false; create macro luck(n, salt) as hash(n * 16 + salt) / 2 ** 64")
    database.register("videos", videos)
    topics = len(TOPICS)

    def write(name: str, rows: int, user: str) -> None:
        database.execute(
            f"""
            copy (
                with draws as (select range as n, {user} as person, luck(n, 1) < 0.7 as is_own from range({rows})),
                views as (
                    select n, person, is_own, floor({items // topics} * luck(n, 3) ** 2)::integer as place,
                        floor({topics} * if(is_own, luck(person, 8 + n % 3) ** 1.5, luck(n, 2)))::integer as topic
                    from draws
                )
                select 'u' || (100000000 + person) as uid, video_id,
                    timestamp '2026-03-01' + to_milliseconds(floor(n / {rows} * 30 * 86400000)::bigint) as ts,
                    if(luck(n, 4) < if(is_own, 0.8, 0.3), duration_ms, floor(2900 * luck(n, 5))::integer) as watch_ms,
                    duration_ms, is_own and luck(n, 6) < 0.15 as liked, not is_own and luck(n, 7) < 0.01 as reported
                from views join videos using (topic, place)
            ) to '{folder / "log" / name}'
            """
        )

    write("views.parquet", events, f"floor({users} * luck(n, 0) ** 1.3)::bigint")
    if bot_events:
        write("bot.parquet", bot_events, f"{users + 1}::bigint")
    if visitors:
        write("visitors.parquet", 2 * visitors, f"{users + 2} + n // 2")
    config.write_text(CONFIG + AS_INIT_WRITES)
    return config


def beside(config: Path, name: str, settings: str) -> Path:
    """Another project on the same log."""
    folder = config.parent.with_name(f"{config.parent.name}-{name}")
    folder.mkdir(exist_ok=True)
    (folder / "gist.toml").write_text(CONFIG.replace('path = "', f'path = "../{config.parent.name}/') + settings)
    return folder / "gist.toml"


def copy_seconds(folder: Path) -> float:
    """The yardstick: one Parquet-to-Parquet copy of the log."""
    copy, database = folder / "copy.parquet", duckdb.connect()
    started = time.perf_counter()
    database.execute(f"set enable_progress_bar = false; copy (from '{folder}/log/*.parquet') to '{copy}'")
    seconds = time.perf_counter() - started
    copy.unlink()
    return seconds
