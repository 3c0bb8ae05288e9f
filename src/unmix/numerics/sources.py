"""The source that compiled code was built from, and whether it has changed since.

Imports are followed only when code is compiled. To check the record later is only to hash files.
"""

import ast
import functools
import hashlib
import importlib.util
import inspect
import sys
import sysconfig
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

_STARTED = time.time_ns()


class NoSourceError(Exception):
    """No file is known to hold the code that is running."""


class Sources(NamedTuple):
    digests: dict[str, str]  # by module
    versions: dict[str, str]  # by installed library, whose version stands for all its source

    def are_current(self) -> bool:
        """Whether nothing has changed. What this process has not imported cannot matter to it."""
        return all(
            stamp(name) == recorded
            for stamp, records in ((_digest, self.digests), (_version, self.versions))
            for name, recorded in records.items()
            if name in sys.modules
        )


def home(definition: Callable[..., object]) -> str:
    """The name of the module whose file defines a function or class."""
    try:
        path = inspect.getfile(inspect.unwrap(definition))
    except (TypeError, OSError) as error:
        raise NoSourceError from error
    if _file(definition.__module__) != Path(path):  # a notebook's cell, or text given to exec
        raise NoSourceError
    return definition.__module__


def record(modules: Iterable[str]) -> Sources:
    """The present source of these modules and of all that they import, however indirectly."""
    pending = set(modules)
    own_packages = {_package(name) for name in pending}
    sources = Sources({}, {})
    while pending:
        name = pending.pop()
        package = _package(name)
        if name in sources.digests or _is_part_of_python(name):
            continue
        if package not in own_packages and (version := _version(package)):
            sources.versions[package] = version
        else:
            sources.digests[name] = _digest(name)
            pending.update(_imports(name))
    return sources


def _package(module: str) -> str:
    return module.partition(".")[0]


def _file(module: str) -> Path | None:
    path = getattr(sys.modules.get(module), "__file__", None)
    return Path(path) if path else None


def _is_installed(path: Path | None) -> bool:
    return path is not None and not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def _is_part_of_python(module: str) -> bool:
    """Whether a module is in the standard library, and not a user's own of the same name."""
    if _package(module) not in sys.stdlib_module_names:
        return False
    path = _file(module)
    return path is None or path.is_relative_to(sysconfig.get_path("stdlib"))


def _version(package: str) -> str:
    """An installed library's version. Empty if it has none, or is edited in place."""
    if not _is_installed(_file(package)):
        return ""
    return str(getattr(sys.modules[package], "__version__", ""))


def _digest(module: str) -> str:
    """The hash of a module's file. Empty for a package that is only a folder."""
    path = _file(module)
    if path is None and hasattr(sys.modules[module], "__path__"):
        return ""
    if path is None or not path.is_file():
        raise NoSourceError
    modified = path.stat().st_mtime_ns
    if _STARTED < modified <= time.time_ns():  # what is running may be the text before the edit
        raise NoSourceError
    return _hash_file(path)


@functools.cache
def _hash_file(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _imports(module: str) -> Iterator[str]:
    """The loaded modules that a module's import statements reach, wherever those stand."""
    path = _file(module)
    if path is None or path.suffix != ".py":
        return
    for statement in _import_statements(path):
        if isinstance(statement, ast.Import):
            for alias in statement.names:
                yield from _with_submodules(alias.name if alias.asname else _package(alias.name))
            continue
        relative = "." * statement.level + (statement.module or "")
        try:
            origin = importlib.util.resolve_name(relative, sys.modules[module].__package__)
        except ImportError:  # a relative import that a script tries, and does without
            continue
        for alias in statement.names:
            submodules = _with_submodules(f"{origin}.{alias.name}")
            yield from submodules
            # A package often lists all its modules, so it counts only if it supplies the name.
            is_module = inspect.ismodule(_attribute(origin, alias.name))
            if origin in sys.modules and not (submodules and is_module):
                yield origin


def _attribute(module: str, name: str) -> object:
    return getattr(sys.modules.get(module), "__dict__", {}).get(name)


@functools.cache
def _import_statements(path: Path) -> list[ast.Import | ast.ImportFrom]:
    nodes = ast.walk(ast.parse(path.read_bytes()))
    return [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]


def _with_submodules(module: str) -> list[str]:
    """A loaded module, and the loaded modules that can be reached as its attributes."""
    if sys.modules.get(module) is None:
        return []
    loaded = [name for name, found in sys.modules.copy().items() if found is not None]
    return [module, *(name for name in loaded if name.startswith(module + "."))]
