"""Run serial kernels side by side. Results never depend on the number of threads."""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from unmix.numerics.interrupts import Caller, checkpoint, wait_for

Item = TypeVar("Item")
Result = TypeVar("Result")

_PREFIX = "unmix-worker"


def thread_count() -> int:
    """UNMIX_NUM_THREADS, else OMP_NUM_THREADS (which joblib and Dask set), else every core."""
    for name in ("UNMIX_NUM_THREADS", "OMP_NUM_THREADS"):
        if os.environ.get(name, "").isdigit():
            return max(1, int(os.environ[name]))
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def threads_at_hand() -> int:
    """Return how many threads this one may use. A worker that waited on its pool could deadlock."""
    return 1 if threading.current_thread().name.startswith(_PREFIX) else thread_count()


def map_in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply a function to each item, and return the results in the items' order."""
    items = list(items)
    if len(items) < 2:
        return [function(item) for item in items]
    return list(stream_in_threads(function, items, ahead=len(items)))


def stream_in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], ahead: int | None = None
) -> Generator[Result]:
    """As `map_in_threads`, but working only a few items ahead, so that memory stays flat.

    After an interrupt or an error, the items in hand stop at their next `checkpoint`.
    """
    if (threads := threads_at_hand()) == 1:
        for item in items:
            checkpoint()
            yield function(item)
        return
    pool, caller = _pool(threads, os.getpid()), Caller()
    pending: deque[Future[Result]] = deque()

    def oldest() -> Result:
        result = wait_for(pending[0])
        pending.popleft()
        return result

    try:
        for item in items:
            pending.append(pool.submit(caller.run, _in_this_context(function), item))
            if len(pending) > (ahead or 2 * threads):
                yield oldest()
        while pending:
            yield oldest()
    finally:
        caller.leave(pending)


def run_to_the_end(function: Callable[[], Result]) -> Result:
    """Return the result of work that has no checkpoints. An interrupt ends only the wait for it."""
    task: Future[Result] = Future()

    def run() -> None:
        try:
            task.set_result(function())
        except BaseException as error:
            task.set_exception(error)

    threading.Thread(target=run, name="unmix-background", daemon=True).start()
    return wait_for(task)


def spans(length: int, size: int) -> list[slice]:
    """Cut ``range(length)`` into consecutive slices of at most ``size``."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def _in_this_context(function: Callable[[Item], Result]) -> Callable[[Item], Result]:
    """A worker has context variables of its own, such as how advice is spelt."""
    context = copy_context()
    return lambda item: context.copy().run(function, item)


@functools.cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits a pool without its threads."""
    return ThreadPoolExecutor(threads, thread_name_prefix=_PREFIX)
