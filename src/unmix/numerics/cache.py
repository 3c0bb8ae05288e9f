"""Compiled code on disk, in place of numba's own cache.

That one watches only the file that defines a function, so it serves a changed callee stale, and one
damaged file or vanished class breaks it. Here each signature has a file of its own, which holds a
checksum and a record of its source. A file that fails either check is compiled and written again.

This rests on numba's internals. If they change, code is compiled as usual and is not saved.
"""

import functools
import hashlib
import itertools
import os
import pickle
import secrets
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numba

from unmix.numerics import sources
from unmix.numerics.deferred import warn_of_fallback

# From the types of the arguments to a key, and the functions and classes that the code is made of.
Describe = Callable[[Sequence[Any]], tuple[str, list[Callable[..., Any]]]]

_CHECKSUM_SIZE = hashlib.sha256().digest_size
_NO_CACHE = "each process compiles its code again"


def attach(compiled: Any, function: Callable[..., Any], describe: Describe) -> None:
    """Give one of numba's compiled functions a cache, if that can be done."""
    try:
        compiled._cache = _Cache(function, describe)
    except RuntimeError:  # no folder is writable: compile in each process
        pass
    except Exception as error:
        warn_of_fallback(_NO_CACHE, error)


def cached_cfunc(
    function: Callable[..., Any], signature: Any, options: dict[str, Any], describe: Describe
) -> Any:
    """What `numba.cfunc` returns, read from the cache if it is there."""
    try:
        from numba.core.ccallback import CFunc
        from numba.core.sigutils import normalize_signature

        compiled = CFunc(function, normalize_signature(signature), locals={}, options=options)
        compile_now = compiled.compile
    except Exception as error:
        warn_of_fallback(_NO_CACHE, error)
        return numba.cfunc(signature, **options)(function)
    attach(compiled, function, describe)
    compile_now()
    return compiled


class _Cache:
    def __init__(self, function: Callable[..., Any], describe: Describe) -> None:
        from numba.core.caching import CompileResultCacheImpl

        self._name = function.__name__.strip("<>")
        self._describe = describe
        self._codec = CompileResultCacheImpl(function)

    @property
    def cache_path(self) -> str:
        return self._codec.locator.get_cache_path()

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The compiled code for a signature, or None if it must be compiled."""
        try:
            _number_functions_apart(os.getpid())
            context.refresh()
            path, _ = self._entry(signature, context.codegen())
            content = path.read_bytes()
            checksum, body = content[:_CHECKSUM_SIZE], content[_CHECKSUM_SIZE:]
            if hashlib.sha256(body).digest() != checksum:
                return None
            built_from, code = pickle.loads(body)
            if not sources.Sources(*built_from).are_current():
                return None
            result = self._codec.rebuild(context, pickle.loads(code))
            # A class from a script or a function's body comes back as a copy, which is no use.
            return result if result.signature.args == _arguments(signature) else None
        except Exception:  # whatever is wrong with the file, compiling mends it
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        try:
            from numba.core.serialize import dumps

            _number_functions_apart(os.getpid())
            if self._codec.check_cachable(result):
                path, modules = self._entry(signature, result.codegen)
                built_from = tuple(sources.record(modules))
                body = pickle.dumps((built_from, dumps(self._codec.reduce(result))))
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(hashlib.sha256(body).digest() + body)
        except (sources.NoSourceError, OSError):  # a notebook's cell, or a full disk
            pass
        except Exception as error:
            warn_of_fallback(_NO_CACHE, error)

    def _entry(self, signature: Any, codegen: Any) -> tuple[Path, list[str]]:
        """The file for a signature, and the modules whose imports its code depends on."""
        arguments = _arguments(signature)
        key, definitions = self._describe(arguments)
        modules = [sources.home(definition) for definition in definitions]
        identity = (
            key,
            str(signature),
            [(sys.modules[d.__module__].__file__, d.__qualname__) for d in definitions],
            (sys.version, numba.__version__, codegen.magic_tuple()),
        )
        digest = hashlib.sha256(repr(identity).encode()).hexdigest()[:24]
        return Path(self.cache_path, f"{self._name}-{digest}.nbc"), modules


def _arguments(signature: Any) -> tuple[Any, ...]:
    return tuple(getattr(signature, "args", signature))


@functools.cache
def _number_functions_apart(process: int) -> None:
    """Keep this process's symbols apart from those of any process whose code it may load.

    numba tells namesakes apart, such as two closures, by a counter that starts at 1 in every
    process. With both read from disk, a call to one would run the other.
    """
    from numba.core.bytecode import FunctionIdentity

    first = next(FunctionIdentity._unique_ids) + secrets.randbits(48)
    FunctionIdentity._unique_ids = itertools.count(first)
