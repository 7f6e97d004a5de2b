import pytest

from tests.random_graphs.worker import Worker


@pytest.fixture(scope="session")
def worker():
    with Worker() as worker:
        yield worker
