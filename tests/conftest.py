import gc
import os
import pickle
import shutil
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from hypothesis import settings

from gist_data.demo.platform import write_platform
from gist_data.demo.videos import TOPICS
from tests.support.chat_server import ChatServer
from tests.support.commands import SHARED
from tests.support.projects import KEY, build, build_by_command, settings_of, write_config
from tests.support.readers import Readers

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def pytest_configure(config):
    gc.set_threshold(200_000)  # as the command does
    # Embeddings are kept between runs, and apart from the user's own.
    os.environ.update(GIST_DATA_KEY=KEY, GIST_DATA_CACHE=str(config.cache.mkdir("gist-data")), OMP_NUM_THREADS="1")
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "GIST_DATA_JUDGE_API_KEY"):
        os.environ.pop(name, None)


def pytest_collection_modifyitems(items):
    """The slow folders go first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: item.path.parent.name not in ("demo", "orchestration", "pipeline", "taxonomy"))


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Makes something in a folder of its own, once for all of xdist's workers."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def make_once(name, make):
        stored = base / f"{name}.pickle"
        with FileLock(base / f"{name}.lock"):
            if not stored.exists():
                stored.write_bytes(pickle.dumps(make(base / name)))
        return pickle.loads(stored.read_bytes())

    return make_once


@pytest.fixture(scope="session")
def platform(once):
    """A small simulated platform, with its truth."""
    return once("platform", lambda folder: write_platform(folder, users=500, visitors=0, videos=560))


@pytest.fixture(scope="session")
def log(platform):
    return pd.read_parquet(platform.config_path.parent / "logs")


@pytest.fixture(scope="session")
def plain_videos(platform):
    """The same videos, under captions that name their topic three times."""
    rng, topics = np.random.default_rng(0), list(TOPICS.values())
    captions = [", ".join(rng.choice(topics[n]["plain"], 3, replace=False)) for n in platform.videos["topic"]]
    return platform.videos.assign(caption=captions)


@pytest.fixture(scope="session")
def topic_of_text(platform, plain_videos):
    videos = pd.concat([platform.videos, plain_videos])
    return dict(zip(videos["caption"], (list(TOPICS)[n] for n in videos["topic"]), strict=True))


@pytest.fixture(scope="session")
def readers(topic_of_text):
    return Readers(topic_of_text, {name: topic["area"] for name, topic in TOPICS.items()})


@pytest.fixture(scope="session")
def plain_release(once, platform, plain_videos):
    """For `strict` and `paper`, whose judge must see in each single text what it is about."""

    def make(folder):
        config = write_config(folder / "gist.toml", settings_of(platform), items={"path": "items.parquet"})
        plain_videos.to_parquet(folder / "items.parquet")
        return build(config)

    return once("plain", make)


@pytest.fixture(scope="session")
def release(once, platform):
    """Built from the small platform, with a next window. Its project is three folders up. Tests only read it."""
    return once(
        "project",
        lambda folder: build_by_command(
            write_config(folder / "gist.toml", settings_of(platform), window={"next": True})
        ),
    )


@pytest.fixture
def configure(tmp_path, platform):
    """Writes a config for the small platform, with changes."""
    return lambda folder="", **changes: write_config(tmp_path / folder / "gist.toml", settings_of(platform), **changes)


@pytest.fixture
def built_config(tmp_path, release):
    """The config in a copy of the release's project."""
    return shutil.copytree(release.parents[2], tmp_path / "project") / "gist.toml"


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda script, **options: stack.enter_context(ChatServer(script, **options))


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the shared data")
    return SHARED


@pytest.fixture
def model_url():
    """The base URL in an environment variable."""
    return lambda kind: os.environ.get(f"GIST_DATA_TEST_{kind}_URL") or pytest.skip("needs a model server")


@pytest.fixture
def page():
    """A tab of headless Chromium that reaches nothing but files and loopback. `problems` lists what went wrong.

    A test that takes it is skipped whole without a browser, so it should assert nothing else.
    """
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    flags = ("disable-background-networking", "disable-component-update", "disable-sync", "disable-quic")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=[f"--{flag}" for flag in flags])
        tab = browser.new_page(viewport={"width": 1400, "height": 900})
        tab.problems = []

        def refuse(route):
            tab.problems.append(route.request.url)
            route.abort()

        tab.route(lambda url: url.startswith("http") and not url.startswith("http://127.0.0.1:"), refuse)
        tab.on("pageerror", lambda error: tab.problems.append(str(error)))
        tab.on("dialog", lambda dialog: (tab.problems.append(dialog.message), dialog.dismiss()))
        yield tab
        browser.close()
