"""The files that paths, folders and patterns stand for."""

import glob
import os
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path
from urllib.parse import unquote

from unmix.errors import InputError

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

# Such a table keeps the files of its earlier versions, and only its log says which are current.
_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def expand(paths: Paths) -> tuple[tuple[Path, ...], Path]:
    """Return the files, and the deepest folder that holds all that was named."""
    found: dict[Path, Path] = {}
    roots = []
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        path = Path(given).expanduser()
        matches = (
            [path] if path.exists() else map(Path, sorted(glob.glob(str(path), recursive=True)))
        )
        files = [file for match in matches for file in _files_in(match)]
        if not files:
            problem = "it holds no files" if path.exists() else "there is no such file"
            raise InputError(f"Cannot read {given}: {problem}.")
        for file in files:
            if found.setdefault(file.resolve(), file) is not file:
                raise InputError(f"{file} is given twice, so its rows would count double.")
        roots.append(os.path.abspath(next(own for own in (path, *path.parents) if own.is_dir())))
    if not found:
        raise InputError("The list of files is empty.")
    root = Path(os.path.commonpath(roots))
    if len(found) > 1 or path.is_dir():
        _refuse_logged_table(root)
    return tuple(found.values()), root


def folder_columns(path: Path, root: Path) -> dict[str, str | None]:
    """Return the columns that folders such as site=a, below the root, give a file."""
    folders = Path(os.path.abspath(path)).parent.relative_to(root).parts
    pairs = [folder.split("=", 1) for folder in folders if "=" in folder[1:]]
    return {unquote(name): None if value == _NO_VALUE else unquote(value) for name, value in pairs}


def would_read(given: Path, file: Path) -> bool:
    """Whether a folder or pattern would stand for a file, once that has been written."""
    file = file.resolve()
    if given.is_dir():
        inside = file.is_relative_to(given.resolve())
        return inside and all(map(_is_data, file.relative_to(given.resolve()).parts))
    if given.exists():
        return False
    pattern = str(given.resolve())
    nested = pattern.replace(f"**{os.sep}", "*")  # here a star may span folders
    return any(each.match(pattern) for each in (file, *file.parents[:-1])) or (
        nested != pattern and fnmatch(str(file), nested)
    )


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    entries = sorted(entry for entry in path.iterdir() if _is_data(entry.name))
    return [file for entry in entries for file in _files_in(entry)]


def _is_data(name: str) -> bool:
    """Return False for hidden files, and for markers such as _SUCCESS that writers leave."""
    return not name.startswith((".", "_"))


def _refuse_logged_table(root: Path) -> None:
    for folder in (root, *root.parents[:2]):
        for log, kind in _LOGS.items():
            if any(folder.glob(log)):
                raise InputError(
                    f"{folder} holds a table in {kind}'s format, whose files still hold its "
                    "deleted and replaced rows. Export its current rows to Parquet first."
                )
