import sys

import pytest

from gist_data.evaluation.data.benchmark import from_release
from gist_data.release.read import Release
from tests.support.modules import forget_modules


@pytest.fixture(scope="session")
def benchmark(release):
    return from_release(Release.open(release))


@pytest.fixture
def working_folder(tmp_path, monkeypatch):
    """For commands that import a user's modules."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path
    forget_modules(tmp_path)
