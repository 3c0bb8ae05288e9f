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
