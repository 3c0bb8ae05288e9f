"""What unmix raises and warns."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the place."""


class RowError(InputError):
    """An error in one row, which whoever knows where the rows came from can name anew.

    Its message is `before`, the word "row" with the row, and `after`. A number counts from 0.
    """

    def __init__(self, before: str, row: int | str, after: str) -> None:
        super().__init__(before, row, after)
        self.before, self.row, self.after = before, row, after

    def __str__(self) -> str:
        return f"{self.before}{'row' if self.before else 'Row'} {self.row}{self.after}"

    def renamed(self, name_row: Callable[[int], int | str]) -> "RowError":
        """Return the error with another number for its row, or with a description, once for all."""
        row = self.row if isinstance(self.row, str) else name_row(int(self.row))
        return RowError(self.before, row, self.after)


@contextmanager
def naming_rows(name_row: Callable[[int], int | str]) -> Iterator[None]:
    """Rename the row of an error that is raised within."""
    try:
        yield
    except RowError as error:
        raise error.renamed(name_row) from None


class FitWarning(UserWarning):
    """A result was returned, but its status needs reading before it is trusted."""


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module}, which comes with the '{extra}' extra. "
            f'In a clone of unmix, run: pip install ".[{extra}]"'
        ) from error
