"""Let Ctrl-C stop compiled code, on whichever thread it runs.

Python handles a signal only in the main thread, and only between its own instructions. So long
loops call `checkpoint`, which reads one flag. A few times a second the flag is up, and the kernel
calls into Python. There the main thread runs its signal handlers, and a worker learns whether its
result is still wanted. Whatever is raised there unwinds the kernel.
"""

import ctypes
import os
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, Future
from typing import Any, TypeVar

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

Result = TypeVar("Result")

_INTERVAL = 0.1  # seconds

_is_due = ctypes.c_int8(1)
_thread = threading.local()
_stopping: set[Future[Any]] = set()  # abandoned, but still running


def checkpoint() -> None:
    """Raise if this thread's work has been interrupted. Kernels and inner functions may call it."""
    if getattr(_thread, "caller", None) and _thread.caller.has_left:
        raise CancelledError


class Caller:
    """One who waits for tasks on other threads. If it leaves, they end at their next checkpoint."""

    has_left = False

    def run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Return the result of one task. This is for the other thread to call."""
        _thread.caller = self
        checkpoint()
        return function(*arguments)

    def leave(self, tasks: Iterable[Future[Any]]) -> None:
        self.has_left = True
        for task in tasks:
            if not (task.done() or task.cancel()):
                _stopping.add(task)
                task.add_done_callback(_stopping.discard)


def wait_for(task: Future[Result]) -> Result:
    """Return a task's result. It waits in short spells, since on Windows no signal ends a wait."""
    while True:
        try:
            task.exception(_INTERVAL)
        except TimeoutError:
            checkpoint()
        else:
            return task.result()


def _visit_python() -> None:
    if not _stopping:  # or else the flag stays up, so that every thread sees it
        threading.Thread(target=_lower_flag_briefly, name="unmix-clock", daemon=True).start()
    checkpoint()


def _lower_flag_briefly() -> None:
    _is_due.value = 0
    time.sleep(_INTERVAL)
    _raise_flag()


def _raise_flag() -> None:
    _is_due.value = 1


if hasattr(os, "register_at_fork"):  # a child inherits the flag, but not the thread that raises it
    os.register_at_fork(after_in_child=_raise_flag)

# Compiled code finds both by name, since it is cached and their addresses differ in each process.
binding.add_symbol("unmix_is_due", ctypes.addressof(_is_due))
binding.add_symbol("unmix_visit_python", id(_visit_python))


@type_callable(checkpoint)
def _type_checkpoint(context: Any) -> Callable[[], Any]:
    return lambda: types.none


@lower_builtin(checkpoint)
def _compile_checkpoint(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    def symbol(name: str) -> Any:
        module = builder.module
        return module.globals.get(name) or ir.GlobalVariable(module, ir.IntType(8), name)

    is_due = builder.load_atomic(symbol("unmix_is_due"), "monotonic", align=1)
    with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, is_due)):
        python = context.get_python_api(builder)
        lock = python.gil_ensure()
        result = python.call_function_objargs(symbol("unmix_visit_python"), ())
        python.decref(result)
        python.gil_release(lock)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
            context.call_conv.return_exc(builder)
    return context.get_dummy_value()
