from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from planted_mixtures import distance

from unmix import InputError, Mixture, MomentAccumulator, from_moments


def exact_central_moments(values, order):
    values = [Fraction(value) for value in values]
    mean = sum(values) / len(values)
    return [float(sum((v - mean) ** r for v in values) / len(values)) for r in range(2, order + 1)]


@settings(derandomize=True, max_examples=30, deadline=None)
@given(
    cuts=st.lists(st.integers(0, 60), max_size=8),
    offset=st.sampled_from([0, 1e9, -1e12]),
    scale=st.sampled_from([1e-30, 1, 1e30]),
)
def test_pieces_merge_to_the_exact_moments_at_any_offset_and_scale(cuts, offset, scale):
    values = (np.sort(np.random.default_rng(0).gamma(2, size=60)) + offset) * scale
    pieces = [MomentAccumulator(8).update(piece) for piece in np.split(values, sorted(cuts))]
    total = sum(pieces, MomentAccumulator(8))
    assert total.count == 60
    assert_allclose(total.moments(central=True)[1:], exact_central_moments(values, 8), rtol=1e-11)


def test_weights_are_repeats_and_missing_values_are_counted():
    weighted = MomentAccumulator(5).update([1, 2.5, np.nan, 7, 1e300], [3, 1, 9, 2, 0])
    repeated = np.array([1, 1, 1, 2.5, 7, 7])
    assert_allclose(weighted.moments(), [np.mean(repeated**r) for r in range(1, 6)])
    assert (weighted.count, weighted.n_missing) == (6, 1)
    assert_allclose([weighted.mean, weighted.variance], [repeated.mean(), repeated.var()])


def test_adding_leaves_both_accumulators_as_they_were():
    first, second = MomentAccumulator().update([1, 2]), MomentAccumulator().update(6)
    assert ((first + second).mean, first.mean, second.mean) == (3, 1.5, 6)


def test_a_stream_far_from_zero_gives_its_mixture(monkeypatch):
    truth = Mixture([0.4, 0.6], [-1, 1], [0.5, 1.5])
    values = truth.sample(2_000_000, rng=0) + 1e9
    stream = MomentAccumulator()
    for piece in np.array_split(values, 3):
        stream.update(piece)
    assert distance(from_moments(stream)[0].rescale(1, -1e9), truth) < 0.03
    threaded = MomentAccumulator().update(values).moments()
    monkeypatch.setenv("UNMIX_NUM_THREADS", "1")
    assert np.array_equal(MomentAccumulator().update(values).moments(), threaded)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda stream: stream.update([1, np.inf]), r"values\[1\] is infinite"),
        (lambda stream: stream.update(np.ones((3, 2))), "one column"),
        (lambda stream: stream.update([1, 2], [1, -1]), r"sample_weight\[1\]"),
        (lambda stream: stream.merge(MomentAccumulator(3)), "order 6"),
        (lambda stream: from_moments(stream, 3), "need 8 moments"),
        (lambda stream: from_moments(stream), "two distinct"),
    ],
)
def test_misuse_is_refused_and_changes_nothing(misuse, message):
    stream = MomentAccumulator(6).update([4, 4])
    with pytest.raises(InputError, match=message):
        misuse(stream)
    assert (stream.count, stream.mean) == (2, 4)
