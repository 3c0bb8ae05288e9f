"""What every result can do."""

import html
import os
from typing import Any, ClassVar, Self

from unmix.storage.document import write_document
from unmix.storage.plain import saved_fields, to_plain
from unmix.storage.schema import Record


class Result:
    """The base of every result: a frozen dataclass that explains itself.

    A field that holds the user's rows is marked `unsaved`. It is left out of files and
    dictionaries, and is None in a loaded result.
    """

    # Properties that `to_dict` gives beside the fields.
    derived: ClassVar[tuple[str, ...]] = ()
    _kind: ClassVar[str]  # its name in `unmix.storage.schema`

    def summary(self) -> str:
        """Return the finding as a short table for a person."""
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result, without the data it came from, as JSON that `unmix.load` reads."""
        write_document(self._kind, self._to_record(), path)

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as plain lists and numbers, with None for NaN and infinity."""
        return to_plain(self)

    def _to_record(self) -> Record:
        """Return the result in the terms of its schema, which by default are its own fields."""
        return {field.name: getattr(self, field.name) for field in saved_fields(self)}

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        return cls(**record)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return f'<pre style="overflow-x: auto">{html.escape(self.summary())}</pre>'

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.summary())
