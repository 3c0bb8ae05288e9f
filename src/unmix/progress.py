"""The `progress` argument of whatever may take long."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from unmix.errors import InputError

Progress = Callable[[int, int | None], None]  # told how much is done, and of how much


@contextmanager
def reporting(progress: bool | Progress | None, task: str) -> Iterator[Progress | None]:
    """Give the user's own callback, or for True one that draws a bar on standard error."""
    if progress is not True:
        if progress and not callable(progress):
            raise InputError(f"progress must be True, False or a function, not {progress!r}.")
        yield progress or None
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True), transient=True) as bar:
        line = bar.add_task(task, total=None)
        yield lambda done, total: bar.update(line, completed=done, total=total)
