"""Writes that either happen whole or leave the old file as it was."""

import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path

from unmix.errors import InputError


def write_atomically(path: str | os.PathLike[str], content: bytes | Iterable[bytes]) -> None:
    """Put the content at the path, through a temporary file beside it."""
    target, blocks = Path(path), [content] if isinstance(content, bytes) else content
    try:
        if (descriptor := _open_descriptor(target)) is not None:
            with open(descriptor, "wb", closefd=False) as file:  # the shell has chosen > or >>
                file.writelines(blocks)
        elif target.exists() and not target.is_file():
            with target.open("wb") as file:  # a pipe or a device is written to, never replaced
                file.writelines(blocks)
        else:
            _replace(target.resolve(), blocks)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def _open_descriptor(target: Path) -> int | None:
    """The descriptor that a path such as /dev/stdout or /dev/fd/3 stands for."""
    if str(target.parent) in ("/dev/fd", "/proc/self/fd") and target.name.isdecimal():
        return int(target.name)
    return {"/dev/stdout": 1, "/dev/stderr": 2}.get(str(target))


def _replace(target: Path, blocks: Iterable[bytes]) -> None:
    draft = target.with_name(f".unmix-{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.writelines(blocks)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
