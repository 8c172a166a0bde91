import pandas as pd
import pytest

from tests.support.logs import ITEMS, LOG, SETTINGS
from tests.support.projects import write_config


@pytest.fixture
def project(tmp_path):
    def write(log=LOG, items=ITEMS, /, **changes):
        for name, content in (("log.csv", log), ("items.csv", items)):
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return write_config(tmp_path / "gist.toml", SETTINGS, **changes)

    return write


@pytest.fixture
def rows(project, tmp_path):
    project()
    return pd.read_csv(tmp_path / "log.csv", dtype={"user": str}, parse_dates=["when"])
