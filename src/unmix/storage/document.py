"""The saved file: a format name, a version and a checksum around one result."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from unmix.errors import InputError
from unmix.limits import MAX_SAVED_BYTES
from unmix.storage import version1
from unmix.storage.atomic import write_atomically
from unmix.storage.schema import Record, read_record, write_record
from unmix.version import __version__

FORMAT = "unmix-result"
VERSION = 2


def write_document(kind: str, record: Record, path: str | os.PathLike[str]) -> None:
    """Save a record, atomically."""
    result = write_record(kind, record)
    document = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": f"unmix {__version__}",
        "sha256": checksum(_parse(json.dumps(result))),
        "result": result,
    }
    content = json.dumps(document, allow_nan=False).encode() + b"\n"
    _check_size(path, len(content))
    write_atomically(path, content)


def read_document(path: str | os.PathLike[str]) -> tuple[str, Record]:
    """Return the kind and the record that a file of any version holds."""
    try:
        _check_size(path, os.path.getsize(path))
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    try:
        document = _parse(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or is not a saved result: {error}.") from error
    _check_format(path, document)
    try:
        if document["version"] == 1:
            return read_record(_from_version_1(content))
        if document.get("sha256") != checksum(document.get("result")):
            raise ValueError("its content does not match its checksum")
        return read_record(document.get("result"))
    except ValueError as error:
        raise InputError(f"{path} is damaged: {str(error).rstrip('.')}.") from error
    except (TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"{path} is damaged: its parts do not make a result.") from error


def checksum(result: Any) -> str:
    """Return the hash of a parsed result, which is the same however its JSON was spelled."""
    return hashlib.sha256(json.dumps(result, sort_keys=True).encode()).hexdigest()


def _parse(text: str | bytes) -> Any:
    """Read JSON as JavaScript does, with every number a float."""
    return json.loads(text, parse_int=float)


def _from_version_1(content: bytes) -> Any:
    document = json.loads(content, parse_int=lambda digits: -0.0 if digits == "-0" else int(digits))
    if not version1.restore(document["result"], document.get("sha256")):
        raise ValueError(
            "its content does not match its checksum. If another tool has rewritten this file of "
            "version 1, load the original and save it again"
        )
    return _parse(json.dumps(version1.migrate(document["result"])))


def _check_size(path: str | os.PathLike[str], size: int) -> None:
    if size > MAX_SAVED_BYTES:
        raise InputError(f"{path}: {size:,} bytes is above the limit of {MAX_SAVED_BYTES:,}.")


def _check_format(path: str | os.PathLike[str], document: Any) -> None:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(
            f"{path} is not a saved result. One is written by --save or by a result's save method; "
            "what --json prints cannot be loaded."
        )
    version = document.get("version")
    if type(version) is not float or not version.is_integer() or version < 1:
        raise InputError(f"{path} is damaged: it has no valid version.")
    if version > VERSION:
        raise InputError(
            f"{path} was saved by a newer unmix, in format version {version:g}. "
            f"This one reads up to version {VERSION}: upgrade it."
        )
