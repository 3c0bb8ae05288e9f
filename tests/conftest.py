import numpy as np
import pytest

from unmix.data import partitions
from unmix.streaming import pieces, sample, survey


@pytest.fixture
def rng():
    return np.random.default_rng(3)


@pytest.fixture
def small_blocks(monkeypatch, tmp_path):
    """Make some tens of thousands of rows stream as many millions do, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    for module in (partitions, pieces):
        monkeypatch.setattr(module, "BLOCK_CELLS", 10_000)
        monkeypatch.setattr(module, "PART_CELLS", 30_000)
    monkeypatch.setattr(pieces, "TEXT_BYTES", 2**18)
    monkeypatch.setattr(sample, "_MOST_ROWS", 16_000)
    monkeypatch.setattr(survey, "_MOST_SAMPLE", 3_000)


@pytest.fixture(scope="module")
def cluster():
    """Two worker processes, which listen on the loopback address only."""
    from distributed import LocalCluster

    quiet = {
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False},
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **quiet) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with cluster.get_client() as client:
        yield client
