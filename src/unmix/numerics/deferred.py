"""Compile an inner function only as far as LLVM's input, for its callers to finish.

Left alone, numba optimises and emits machine code for every function together with all that it
calls, so code eight calls deep is compiled eight times. A kernel in turn is optimised once, not
twice, and the code that unpacks its arguments not at all.

This rests on numba's internals, so it is tried on a small function before the first real one. If
that fails, numba compiles in its usual way.
"""

import functools
import warnings
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import numba
from llvmlite.binding import Linkage
from numba.core.compiler import Compiler
from numba.extending import register_jitable

_WRAPPER = "_ZN7cpython"  # begins the name of the function that Python calls

_warned: set[str] = set()


class _Compilers(NamedTuple):
    inner: Any
    kernel: Any


def inner_compiler(*arguments: Any, **options: Any) -> Any:
    """The compiler for one inner function; numba's `pipeline_class`."""
    return _working_compilers().inner(*arguments, **options)


def kernel_compiler(*arguments: Any, **options: Any) -> Any:
    """The compiler for one kernel."""
    return _working_compilers().kernel(*arguments, **options)


def supported(**options: Any) -> dict[str, Any]:
    """Those of these undocumented options that numba still has. They only save time."""
    known = getattr(numba.core.cpu, "CPUTargetOptions", None)
    return {name: value for name, value in options.items() if hasattr(known, name)}


def warn_of_fallback(consequence: str, error: Exception) -> None:
    """Say, once, that a shortcut through numba's internals is not being taken."""
    if consequence not in _warned:
        _warned.add(consequence)
        warnings.warn(
            f"numba {numba.__version__} is not as unmix expects ({type(error).__name__}), so "
            f"{consequence}. Results are the same. Upgrade unmix, or install an older numba.",
            RuntimeWarning,
            stacklevel=2,
        )


@functools.cache
def _working_compilers() -> _Compilers:
    try:
        compilers = _Compilers(_deferring_compiler(), _finishing_compiler())
        double = register_jitable(pipeline_class=compilers.inner)(lambda x: 2 * x)
        if numba.njit(pipeline_class=compilers.kernel)(lambda x: double(x))(21) != 42:
            raise ArithmeticError
    except Exception as error:
        warn_of_fallback("compiling takes longer", error)
        return _Compilers(Compiler, Compiler)
    return compilers


def _finishing_compiler() -> Callable[..., Any]:
    from numba.core.codegen import JITCodeLibrary

    class OptimisedOnce(JITCodeLibrary):
        def _optimize_functions(self, module: Any) -> None:
            for function in module.functions:
                if function.name.startswith(_WRAPPER) and not function.is_declaration:
                    function.add_function_attribute("noinline")
                    function.add_function_attribute("optnone")
            super()._optimize_functions(module)

        def _optimize_final_module(self) -> None:
            manager, builder = self._codegen._module_pass_manager()
            manager.run(self._final_module, builder)

    def compiler(typing: Any, target: Any, library: Any, *rest: Any) -> Any:
        own = OptimisedOnce(target.codegen(), "kernel")
        own.enable_object_caching()
        return _with_quick_flags(Compiler(typing, target, own, *rest))

    return compiler


def _deferring_compiler() -> Callable[..., Any]:
    from numba.core.codegen import JITCodeLibrary
    from numba.core.typed_passes import NopythonRewrites

    class WithoutArrayRewrites(Compiler):
        """An inner function makes no arrays, so has no expressions of them to fuse."""

        def define_pipelines(self) -> Any:
            (pipeline,) = super().define_pipelines()
            pipeline.passes = [own for own in pipeline.passes if own[0] is not NopythonRewrites]
            pipeline.finalize()
            return [pipeline]

    class LinkOnly(JITCodeLibrary):
        """Code that is linked into other libraries, and never run from here."""

        def _optimize_functions(self, module: Any) -> None:
            module.data_layout = self._codegen._data_layout
            for function in module.functions:
                if not function.is_declaration:
                    manager, builder = self._codegen._function_pass_manager()
                    manager.run(function, builder)

        def finalize(self) -> None:
            self._finalized = True

        def _get_module_for_linking(self) -> Any:
            """Return its code with all that it calls. Only kernels ask, so links are few."""
            whole, pending, linked = self._final_module.clone(), [*self._linking_libraries], set()
            while pending:
                if (callee := pending.pop()) in linked:
                    continue
                linked.add(callee)
                if isinstance(callee, LinkOnly):
                    pending += callee._linking_libraries
                    whole.link_in(callee._final_module, preserve=True)
                else:
                    whole.link_in(callee._get_module_for_linking(), preserve=True)
            for function in whole.functions:
                if not function.is_declaration and function.linkage == Linkage.external:
                    function.linkage = Linkage.linkonce_odr
            return whole

        def get_pointer_to_function(self, name: str) -> int:
            return 0

        @property
        def codegen(self) -> Any:
            return SimpleNamespace(set_env=lambda name, environment: None)

    def compiler(typing: Any, target: Any, library: Any, *rest: Any) -> Any:
        own = LinkOnly(target.codegen(), "inner")
        return _with_quick_flags(WithoutArrayRewrites(typing, target, own, *rest))

    return compiler


def _with_quick_flags(compiler: Any) -> Any:
    compiler.state.flags = _quick_flags()(compiler.state.flags)
    return compiler


@functools.cache
def _quick_flags() -> type:
    """Return numba's flags, made cheap to compare: it does so for every operation that it types."""
    from numba.core.compiler import Flags

    defaults = {name: option.default for name, option in Flags.options.items()}

    class QuickFlags(Flags):
        def values(self) -> dict[str, Any]:
            return defaults | self._values

    return QuickFlags
