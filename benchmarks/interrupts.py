"""Seconds from a real SIGINT to KeyboardInterrupt, and until the threads are free again."""

import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import unmix
from benchmarks.harness import print_section
from unmix.numerics.threads import map_in_threads, thread_count

DELAYS = (6.0, 0.7, 1.9, 3.1)  # from the start of a call to the signal


def calls(rng: np.random.Generator) -> dict[str, Callable[[], Any]]:
    skewed, wide = rng.lognormal(size=(40_000, 5)), rng.lognormal(size=(6000, 300))
    y, small = rng.standard_t(3, 6000), skewed[:2000]
    oracle = unmix.SimulatedOracle(rng.normal(size=(4, 400)) * (rng.random((4, 400)) < 0.1), 1.0)
    return {
        "fit": lambda: unmix.fit(skewed, range(20, 60)),
        "fit, 300 columns": lambda: unmix.fit(wide, 6, covariance="all"),
        "fit_many": lambda: unmix.fit_many(skewed.reshape(20, -1, 5), range(5, 30)),
        "regress": lambda: unmix.regress(wide, y, range(3, 9)),
        "regress, sparse": lambda: unmix.regress(wide, y + wide[:, :90].sum(1), 5, sparse=True),
        "intervals": lambda: unmix.fit(small, 4).intervals(method="bootstrap", n_replicates=9999),
        "test_components": lambda: unmix.test_components(small, 4, n_replicates=9999),
        "recover": lambda: unmix.recover(oracle, 400, n_components=4, tol=1e-3),
    }


def be_interrupted(name: str) -> None:
    """Make the call again and again, and print when each was stopped."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    call, all_free = calls(np.random.default_rng(0))[name], threading.Barrier(thread_count())
    while True:
        try:
            print("started", flush=True)
            while True:
                call()
        except KeyboardInterrupt:
            raised = time.time()
            map_in_threads(lambda _: all_free.wait(), range(all_free.parties))
            print(raised, time.time(), flush=True)


def measure(name: str) -> np.ndarray:
    """Return the longest wait for the exception, and the longest for the threads."""
    waits = []
    command = [sys.executable, "-m", "benchmarks.interrupts", name]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        assert child.stdout
        for delay in DELAYS:
            child.stdout.readline()
            time.sleep(delay)
            sent = time.time()
            child.send_signal(signal.SIGINT)
            waits.append([float(stamp) - sent for stamp in child.stdout.readline().split()])
        child.kill()
    return np.max(waits, axis=0)


if __name__ == "__main__":
    if sys.argv[1:]:
        be_interrupted(sys.argv[1])
    print_section(
        "Stopping on Ctrl-C",
        f"Each call is sent SIGINT {len(DELAYS)} times in one process. The worst waits are shown.",
        ["Call", "Until KeyboardInterrupt", "Until every thread is free"],
        (
            [name, *(f"{wait:.2f} s" for wait in measure(name))]
            for name in calls(np.random.default_rng(0))
        ),
    )
