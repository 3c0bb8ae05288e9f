"""Words for messages: lists, and settings as the caller would type them in Python or a shell."""

import math
import shlex
from collections.abc import Callable, Iterable
from contextvars import ContextVar, copy_context
from numbers import Integral, Real
from typing import Any, TypeVar

Result = TypeVar("Result")

in_shell: ContextVar[bool] = ContextVar("in_shell", default=False)

_OPTIONS = {
    "labels": "--known",
    "n_components": "-k",
    "n_features": "--features",
    "n_replicates": "--replicates",
    "n_rows": "--rows",
    "n_studies": "--studies",
    "columns": "-c",
    "sample_weight": "--weights",
    "rng": "--seed",
}


def spell(**settings: Any) -> str:
    """Return settings such as ``censored=(0.5, None)``, or in a shell ``--censored 0.5,``.

    Numbers keep every digit. The value ``...`` gives the name alone.
    """
    if in_shell.get():
        return " ".join(_option(name, value) for name, value in settings.items())
    return ", ".join(f"{name}={_literal(value)}" for name, value in settings.items())


def spell_reading(**settings: Any) -> str:
    """As `spell`, for the settings that Python takes through `unmix.Files`."""
    spelt = spell(**settings)
    return spelt if in_shell.get() else f"unmix.Files(..., {spelt}{'...' * spelt.endswith('=')})"


def spell_interval_method(method: str) -> str:
    """As `spell`, for a keyword that shares its name with one of the fit's."""
    return spell(interval_method=method) if in_shell.get() else spell(method=method)


def argument_name(name: str) -> str:
    """Return a keyword's name, unless a shell knows it by quite another."""
    return _OPTIONS.get(name, name) if in_shell.get() else name


def first_few(items: Iterable[Any], most: int) -> str:
    """Return a list for a message, such as "3, 5 and 12 more"."""
    items = list(items)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + rest


def quoted(names: Iterable[Any], most: int = 12) -> str:
    """As `first_few`, with each name in quotes."""
    return first_few(map(repr, names), most)


def call_for(is_shell: bool, function: Callable[..., Result], *arguments: Any) -> Result:
    """Call a function that spells its advice for the given caller, on any thread or worker."""
    context = copy_context()
    context.run(in_shell.set, is_shell)
    return context.run(function, *arguments)


def _option(name: str, value: Any) -> str:
    option = _OPTIONS.get(name, f"--{name.replace('_', '-')}")
    if value is ... or value is True:
        return option
    if isinstance(value, dict):
        value = [f"{key}={own}" for key, own in value.items()]
    if isinstance(value, tuple | list):
        return f"{option} {shlex.quote(','.join(map(_word, value)))}"
    return f"{option} {shlex.quote(_word(value))}"


def _word(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if _is_open(value) else _literal(value)


def _literal(value: Any) -> str:
    if value is ...:
        return ""
    if _is_open(value):
        return "None"
    if isinstance(value, tuple):
        return f"({', '.join(map(_literal, value))})"
    if isinstance(value, Real) and not isinstance(value, Integral):
        return repr(float(value)).removesuffix(".0")
    return repr(value) if isinstance(value, str | list) else str(value)


def _is_open(limit: Any) -> bool:
    return limit is None or (isinstance(limit, float) and math.isinf(limit))
