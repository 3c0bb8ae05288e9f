"""Run serial kernels side by side. Results never depend on the number of threads."""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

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


def map_in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply a function to each item, and return the results in the items' order."""
    items = list(items)
    # A worker that waited on its own pool could deadlock, so nested calls run in place.
    nested = threading.current_thread().name.startswith(_PREFIX)
    if len(items) < 2 or nested or (threads := thread_count()) == 1:
        return [function(item) for item in items]
    return list(_pool(threads, os.getpid()).map(_in_this_context(function), items))


def stream_in_threads(
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """As `map_in_threads`, but working only a few items ahead, so that memory stays flat."""
    threads = thread_count()
    if threads == 1 or threading.current_thread().name.startswith(_PREFIX):
        yield from map(function, items)
        return
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(_pool(threads, os.getpid()).submit(_in_this_context(function), item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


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
