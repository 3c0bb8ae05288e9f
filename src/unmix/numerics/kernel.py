"""The decorators that every compiled function goes through."""

import functools
import gc
import inspect
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn, ParamSpec, Protocol, TypeVar, cast

import numba
from numba.extending import overload, register_jitable

from unmix.errors import InputError
from unmix.numerics import cache
from unmix.numerics.deferred import inner_compiler, kernel_compiler, supported
from unmix.numerics.threads import run_to_the_end
from unmix.progress import compiling

Function = TypeVar("Function", bound=Callable[..., Any])
Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned", covariant=True)

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
_OPTIONS: Any = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
_NO_ADDRESS = supported(no_cfunc_wrapper=True)  # only a callback is called by its address
_KERNEL_OPTIONS: Any = {**_OPTIONS, **_NO_ADDRESS, "nogil": True, "pipeline_class": kernel_compiler}
# Reference counts on array views cost more than the arithmetic of a small fit.
INNER_OPTIONS: Any = {
    **_OPTIONS,
    **_NO_ADDRESS,
    **supported(_nrt=False),
    "pipeline_class": inner_compiler,
}

_SELDOM = 20_000, 10**6, 10**6  # the garbage collector's thresholds

# For each named tuple, the implementation of each dispatched function.
_implementations: dict[Any, dict[Callable[..., Any], Callable[..., Any]]] = {}
_callable_from_kernels: weakref.WeakSet[Callable[..., Any]] = weakref.WeakSet()


class Dispatched(Protocol[Arguments, Returned]):
    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned: ...
    def register(self, kind: type, function: Callable[..., Any]) -> None: ...


class Callback(Protocol):
    @property
    def address(self) -> int: ...  # holds in this process only


def kernel(function: Function) -> Function:
    """Compile a function on first use, cache it on disk, and release the GIL while it runs.

    The cache for a signature depends on the function's module, on those of the named tuples in the
    signature and of what is registered for them, and on all that these modules import.
    """
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return cast(Function, _refuse_to_interpret)

    def describe(arguments: Sequence[Any]) -> tuple[str, list[Callable[..., Any]]]:
        definitions: list[Callable[..., Any]] = [kernel, function]
        for kind in _named_tuples(arguments):
            registered = _implementations.get(kind, {})
            definitions.append(kind)
            for request in sorted(registered, key=lambda f: (f.__module__, f.__qualname__)):
                definitions += [request, registered[request]]
        return "", definitions

    compiled = numba.njit(**_KERNEL_OPTIONS)(function)
    cache.attach(compiled, function, describe)
    compiled._compile_for_args = functools.partial(_compile, compiled._compile_for_args)
    return cast(Function, compiled)


def inner(function: Function) -> Function:
    """Let kernels call a function that neither allocates nor returns an array.

    It compiles faster than a kernel and costs less to call. From Python it runs uncompiled.
    """
    _callable_from_kernels.add(function)
    return register_jitable(**INNER_OPTIONS)(function)


def inline(function: Function) -> Function:
    """An `inner` function that is always expanded in place, so its packs stay in registers."""
    _callable_from_kernels.add(function)
    return register_jitable(**INNER_OPTIONS, forceinline=True)(function)


def dispatched(declaration: Callable[Arguments, Returned]) -> Dispatched[Arguments, Returned]:
    """An `inner` function whose body is chosen, on compiling, by the class of its first argument.

    ``function.register(kind, implementation)`` gives the body for one class of named tuple. The
    tuple must come from the kernel's arguments, at any depth, for the cache to follow its body.
    """

    def implementation(kind: type) -> Callable[..., Any]:
        if request not in _implementations.get(kind, {}):
            raise TypeError(f"No {declaration.__name__} is registered for {kind.__name__}.")
        return _implementations[kind][request]

    def register(kind: type, function: Callable[..., Any]) -> None:
        _refuse_namesake(kind)
        _implementations.setdefault(kind, {})[request] = function

    @functools.wraps(declaration)
    def request(first: Any, *rest: Any) -> Any:
        return implementation(type(first))(first, *rest)

    overload(request, strict=False, jit_options=INNER_OPTIONS)(
        lambda first, *_: implementation(first.instance_class)
    )
    request.register = register  # type: ignore[attr-defined]
    return cast(Dispatched[Arguments, Returned], request)


def callback(
    function: Callable[..., Any],
    signature: Any,
    *,
    key: str,
    depends_on: Sequence[Callable[..., Any]],
) -> Callback:
    """Compile a function, which may be a closure, for kernels to call at its address.

    `depends_on` lists the functions that it closes over; those that are still plain become
    `inline`. It is cached on disk under their source, with imports, and under `key`, which must
    name whatever else it closes over. If one of them has no source file, it is not cached.
    """
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        _refuse_to_interpret()
    for callee in depends_on:
        is_plain = inspect.isfunction(callee) and not hasattr(callee, "register")
        if is_plain and callee not in _callable_from_kernels:
            inline(callee)
    definitions = [callback, function, *depends_on]
    return _compile(
        cache.cached_cfunc, function, signature, dict(_OPTIONS), lambda _: (key, definitions)
    )


def _compile(compiler: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """Compile on another thread: LLVM heeds no signal, and numba must not be left halfway."""
    with compiling(), _collecting_seldom():
        return run_to_the_end(functools.partial(compiler, *arguments, **keywords))


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """Collect only young garbage: full walks over numba's live graphs take an eighth as long."""
    usual = gc.get_threshold()
    gc.set_threshold(*_SELDOM)
    try:
        yield
    finally:
        if usual != _SELDOM:  # or else another thread was compiling first, and puts them back
            gc.set_threshold(*usual)


def _refuse_namesake(kind: Any) -> None:
    """numba knows a named tuple only by its name and fields, and would run its namesake's code."""
    for other in _implementations.keys() - {kind}:
        if (other.__name__, other._fields) == (kind.__name__, kind._fields):
            raise TypeError(
                f"{kind.__module__}.{kind.__name__} has the name and fields of a class from "
                f"{other.__module__}, so compiled code cannot tell them apart. Rename it."
            )


def _named_tuples(types: Sequence[Any]) -> Iterator[type]:
    """The classes of the named tuples among numba's types, however deeply nested."""
    for kind in types:
        if isinstance(kind, numba.types.BaseNamedTuple):
            yield kind.instance_class  # type: ignore[attr-defined]
        if isinstance(kind, numba.types.BaseTuple):
            yield from _named_tuples(kind.types)  # type: ignore[attr-defined]
        elif isinstance(kind, numba.types.List | numba.types.ListType):
            yield from _named_tuples([kind.dtype])


def _refuse_to_interpret(*_: Any, **__: Any) -> NoReturn:
    raise InputError(
        "NUMBA_DISABLE_JIT is set, but unmix's kernels use vector instructions that exist only in "
        "compiled code. Unset it for this process."
    )
