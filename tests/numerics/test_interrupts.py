"""Interrupts reach compiled code, on the main thread and on workers."""

import signal
import threading

import numpy as np
import pytest

import unmix
from unmix.numerics.interrupts import checkpoint
from unmix.numerics.kernel import inner, kernel
from unmix.numerics.threads import map_in_threads, run_to_the_end

LONG = 10**10  # many seconds of counting, so a loop that reaches it was never stopped


@inner
def count_one(counter):
    checkpoint()
    counter[0] += 1


@kernel
def count_to(limit, counter):
    while counter[0] < limit:
        count_one(counter)


def press_ctrl_c_when(is_ready):
    def press():
        while not is_ready():
            threading.Event().wait(0.005)
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=press, daemon=True).start()


@pytest.fixture(autouse=True)
def usual_handler():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_every_kernel_and_later_calls_work(monkeypatch, threads):
    monkeypatch.setenv("UNMIX_NUM_THREADS", str(threads))
    counters = np.zeros((5, 1), dtype=np.int64)
    press_ctrl_c_when(lambda: counters[:threads].all())
    with pytest.raises(KeyboardInterrupt):
        map_in_threads(lambda counter: count_to(LONG, counter), counters)

    later, all_free = np.zeros((threads, 1), dtype=np.int64), threading.Barrier(threads)
    map_in_threads(lambda counter: (all_free.wait(), count_to(10**7, counter)), later)
    assert (later == 10**7).all()
    assert counters.max() < LONG
    assert not counters[threads:].any()


def test_a_handler_that_does_not_raise_lets_the_kernel_go_on():
    counter = np.zeros(1, dtype=np.int64)
    seen = []

    def handler(*_):
        seen.append(int(counter[0]))
        counter[0] = LONG - 5

    signal.signal(signal.SIGINT, handler)
    press_ctrl_c_when(counter.any)
    count_to(LONG, counter)
    assert 0 < seen[0] < LONG
    assert counter[0] == LONG


def test_work_without_checkpoints_finishes_after_the_wait_is_interrupted():
    began, released, finished = (threading.Event() for _ in range(3))
    press_ctrl_c_when(began.is_set)
    with pytest.raises(KeyboardInterrupt):
        run_to_the_end(lambda: (began.set(), released.wait(), finished.set()))
    released.set()
    assert finished.wait(60)


def test_an_interrupted_fit_leaves_the_next_one_unchanged():
    x = np.random.default_rng(0).lognormal(size=(3000, 6))
    before, reports = unmix.fit(x[:300], 2), []
    press_ctrl_c_when(lambda: reports)
    with pytest.raises(KeyboardInterrupt):
        unmix.fit(x, range(1, 40), progress=lambda *report: reports.append(report))
    np.testing.assert_array_equal(unmix.fit(x[:300], 2).means, before.means)
