"""What every result can do."""

import dataclasses
import html
import os
import pkgutil
from importlib import import_module
from typing import Any, ClassVar

import unmix.results
from unmix.errors import InputError
from unmix.storage.document import read_document, write_document
from unmix.storage.plain import to_plain


class Result:
    """The base of every result: a frozen dataclass that explains itself.

    A field marked ``metadata={"saved": False}`` holds the user's rows. It is left out of files and
    dictionaries, and is None in a loaded result.
    """

    # Properties that `to_dict` gives beside the fields.
    derived: ClassVar[tuple[str, ...]] = ()

    def summary(self) -> str:
        """Return the finding as a short table for a person."""
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result, without the data it came from, as JSON that `unmix.load` reads."""
        write_document(self, path)

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as plain lists and numbers, with None for NaN and infinity."""
        return to_plain(self)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return f'<pre style="overflow-x: auto">{html.escape(self.summary())}</pre>'

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.summary())


def load(path: str | os.PathLike[str]) -> Any:
    """Read a result that was written by its `save` method or by ``--save``.

    Parameters
    ----------
    path : str or path-like
        The JSON file. Nothing in it is ever run.

    Returns
    -------
    Result
        Equal to the one that was saved, but without the data it was fitted to.

    Raises
    ------
    InputError
        If the file is damaged, is not a saved result, or comes from a newer unmix.
    """
    result = read_document(path, savable_classes())
    try:
        # These read the fields together, so fail if they do not belong together.
        result.summary()
        for name in result.derived:
            getattr(result, name)
    except Exception as error:
        raise InputError(f"{path} is damaged: its parts do not make a result.") from error
    return result


def savable_classes() -> dict[str, type]:
    """The dataclasses that the modules of `unmix.results` declare or import, by name."""
    modules = pkgutil.iter_modules(unmix.results.__path__, "unmix.results.")
    return {
        value.__name__: value
        for module in modules
        for value in vars(import_module(module.name)).values()
        if isinstance(value, type)
        and dataclasses.is_dataclass(value)
        and value.__module__.startswith("unmix.")
    }
