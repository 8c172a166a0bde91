import re
import signal
import subprocess
import uuid
from contextlib import ExitStack

import pandas as pd
import pyarrow.parquet as pq
import pytest

from gist_data.config import Embedding, Engine
from gist_data.engine.shards import Workers
from gist_data.release.read import Release
from gist_data.release.verify import checksums
from gist_data.storage.keys import Key
from gist_data.text.embeddings import Embedder
from tests.support.commands import finish, free_port, start, wait_until
from tests.support.projects import KEY, NO_COLUMN, build, data_and_labels, released_items, warehouse_of

BOTH = {"next": True}


def panels_by_user(config, users):
    """Each raw id's panel, found as the build finds it."""
    with warehouse_of(config) as warehouse:
        warehouse.register("users", pd.DataFrame({"id": users}))
        rows = warehouse.execute(
            "select id, panel from users join panels on user_key = ('0x' || left(sha256(? || id), 15))::bigint",
            [Key(KEY).derive("users")],
        )
        return dict(rows.fetchall())


@pytest.mark.slow
def test_row_order_files_and_threads_change_no_byte(configure, log, release, tmp_path):
    log.sample(frac=1, random_state=0).to_csv(
        tmp_path / "shuffled.csv.gz", index=False, compression={"method": "gzip", "compresslevel": 1}
    )
    config = configure(events={"path": "shuffled.csv.gz"}, window=BOTH, engine={"threads": 1})
    assert checksums(build(config)) == checksums(release)


@pytest.mark.slow
def test_another_key_gives_other_histories(configure, release, monkeypatch):
    monkeypatch.setenv("GIST_DATA_KEY", "another key, just as long as the first")
    other = build(configure(window=BOTH))
    assert data_and_labels(other)["data/test.parquet"] != data_and_labels(release)["data/test.parquet"]


@pytest.mark.slow
@pytest.mark.parametrize("labels", [{}, NO_COLUMN], ids=["column", "embedding"])
def test_what_control_users_watched_changes_no_data_or_label(configure, built_config, log, release, tmp_path, labels):
    release = build(configure("before", items=labels, window=BOTH)) if labels else release
    panels = panels_by_user(built_config, log["uid"].unique())
    is_control = log["uid"].map(panels) == "control"
    assert 0.1 < is_control.mean() < 0.3
    control = log.loc[is_control, "uid"].unique()
    swapped = dict(zip(log.loc[~is_control, "uid"].unique()[-len(control) :], control, strict=True))
    copies = log[log["uid"].isin(swapped)]  # each control user now watches what somebody else did, three days later
    copies = copies.assign(uid=copies["uid"].map(swapped), ts=copies["ts"] + pd.Timedelta(days=3))
    changed = pd.concat([log[~is_control], copies])
    changed.to_parquet(tmp_path / "changed.parquet")
    other = build(configure(events={"path": "changed.parquet"}, items=labels, window=BOTH))
    assert data_and_labels(other) == data_and_labels(release)
    assert checksums(other)["audit.json"] != checksums(release)["audit.json"]


@pytest.mark.slow
def test_excluded_users_might_never_have_been_in_the_log(configure, log, tmp_path):
    leaving = log["uid"].unique()[:40]
    (tmp_path / "leaving.csv").write_text("User ID\r\n" + "\r\n".join(f'"{user}"' for user in leaving))
    log[~log["uid"].isin(leaving)].to_parquet(tmp_path / "rest.parquet")
    excluded = build(configure("a", events={"exclude_users": "../leaving.csv"}))
    absent = build(configure("b", events={"path": "../rest.parquet"}))
    assert data_and_labels(excluded) == data_and_labels(absent)
    assert Release.open(excluded).manifest["counts"] == Release.open(absent).manifest["counts"]


@pytest.mark.slow
def test_light_users_who_come_or_go_redraw_everything(configure, log, release, tmp_path):
    visitors = [f"visitor {n}" for n in range(8)]
    visits = log[log["liked"]].iloc[-500:-492].assign(uid=visitors)  # one view each, and not all can be in the control
    pd.concat([log, visits]).to_parquet(tmp_path / "visited.parquet")
    other = build(configure(events={"path": "visited.parquet"}, window=BOTH))
    before, after = (released_items(folder).set_index("object_id")["object_text"] for folder in (release, other))
    assert len(set(before.items()) & set(after.items())) == 0
    before, after = (Release.open(folder).events()["interaction_time"].to_pylist() for folder in (release, other))
    assert len(set(before) & set(after)) < 0.05 * len(before)


@pytest.mark.parametrize("labels", [{}, NO_COLUMN], ids=["column", "embedding"])
@pytest.mark.slow
def test_a_members_unique_items_and_interest_do_not_reach_the_release(
    configure, built_config, log, platform, tmp_path, labels
):
    member = next(
        user for user, panel in panels_by_user(built_config, log["uid"].unique()).items() if panel == "member"
    )
    bees = pd.DataFrame(
        {"video_id": f"bee{n}", "caption": f"A beekeeper lifts honeycomb frame {n} out of a hive."} for n in range(60)
    )
    bees = bees.assign(category="Beekeeping", area="Hives")
    pd.concat([platform.videos[list(bees)], bees]).to_json(tmp_path / "items.jsonl", orient="records", lines=True)
    views = log.tail(60).assign(uid=member, video_id=bees["video_id"].to_numpy(), liked=True, reported=False)
    pd.concat([log, views]).to_parquet(tmp_path / "log.parquet")
    release = build(
        configure(events={"path": "log.parquet"}, items={"path": "items.jsonl", "min_viewers": 5, **labels})
    )
    for name in checksums(release):
        path = release / name
        text = pq.read_table(path).to_pandas().to_csv() if name.endswith(".parquet") else path.read_text()
        assert not re.search(r"(?i)beekeep|honeycomb|\bhive", text), name


@pytest.mark.slow
def test_dask_gives_the_same_release_though_a_worker_is_killed(configure, release, tmp_path):
    distributed = pytest.importorskip("distributed")
    address = f"tcp://127.0.0.1:{(port := free_port())}"
    config = configure(window=BOTH, engine={"scheduler": address, "shared": "shared"})
    quiet = {"module": "dask", "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": tmp_path}
    loopback = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    with ExitStack() as stack:
        cluster = [start("scheduler", "--port", port, *loopback, **quiet)]
        for name in ("lives", "dies"):
            cluster.append(start("worker", address, "--name", name, "--nthreads", 1, "--no-nanny", *loopback, **quiet))
        for process in cluster:
            stack.callback(process.wait)
            stack.callback(process.kill)
        with distributed.Client(address, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
            [doomed] = [at for at, worker in client.scheduler_info()["workers"].items() if worker["name"] == "dies"]
            cluster[-1].send_signal(signal.SIGSTOP)  # frozen, it is sure to die with a task in hand
            building = start("build", "-c", config, "--version", "1.0.0")
            stack.callback(building.kill)
            wait_until(lambda: client.processing()[doomed])
            cluster[-1].kill()
        finish(building)
        workers = Workers(Engine(scheduler=address), str(tmp_path))
        stack.callback(workers.close)
        texts = [
            f"A cat sleeps on blanket {uuid.uuid4()}",
            "A cat sleeps on a blanket",
            "Tax law",
        ]  # one is new
        new, alike, unlike = Embedder(Embedding(), mapper=workers.map).embed(texts)
        assert new @ alike > 0.5 > new @ unlike
    assert list(tmp_path.glob("shared/*/events/*.parquet"))
    assert checksums(tmp_path / "releases/clips/1.0.0") == checksums(release)
