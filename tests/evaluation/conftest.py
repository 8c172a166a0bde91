import pytest

from gist_data.evaluation.data.benchmark import from_release
from gist_data.release.read import Release


@pytest.fixture(scope="session")
def benchmark(release):
    return from_release(Release.open(release))
