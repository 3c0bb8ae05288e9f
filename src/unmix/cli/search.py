"""The options that `unmix fit` and `unmix regress` share, and the call that both make."""

import contextlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import unmix
from unmix.cli.console import say_notes, working
from unmix.cli.options import Seed, numbers, option
from unmix.errors import InputError, import_extra

_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Search:
    n_components: Annotated[
        str | None, option("--components -k", "N", "A number, a range such as 2-5, or else by BIC.")
    ] = None
    criterion: Annotated[
        str | None, option("--criterion", "NAME", "Choose by bic, aic, adjusted-bic or icl alone.")
    ] = None
    gate: Annotated[
        str | None, option("--gate", "COLUMNS", 'What the weights depend on: age,sex or "~ age".')
    ] = None
    weights: Annotated[
        str | None, option("--weights", "COLUMN", "How often each row occurred.")
    ] = None
    outliers: Annotated[str, option("--outliers", "RULE", "aside, keep, background or heavy.")] = (
        "aside"
    )
    fixed: Annotated[
        list[str] | None,
        option("--fixed", "NAME=VALUES", "Hold a parameter: weights=0.2,, is the first of three."),
    ] = None
    init: Annotated[
        list[Path] | None, option("--init", "FILE.json", "Also start from a saved fit.")
    ] = None
    scheduler: Annotated[
        str | None, option("--scheduler", "ADDRESS", "A Dask scheduler, whose workers read.")
    ] = None
    rng: Seed = 0

    def keywords(self) -> dict[str, Any]:
        """Translate the options. It is done before the files are read, which may take long."""
        keywords: dict[str, Any] = {
            "n_components": _component_counts(self.n_components),
            "criterion": self.criterion,
            "outliers": self.outliers,
            "rng": self.rng,
        }
        if self.gate:
            keywords["gate"] = self.gate if "~" in self.gate else self.gate.split(",")
        if self.fixed:
            keywords["fixed"] = dict(map(_held, self.fixed))
        if self.init:
            keywords["init"] = [unmix.load(path) for path in self.init]
        return keywords

    def run(self, verb: Callable[..., Any], *data: Any, **keywords: Any) -> Any:
        cluster = _cluster(self.scheduler) if self.scheduler else contextlib.nullcontext()
        with cluster, working("Fitting") as progress:
            return verb(*data, progress=progress, **keywords)


def _component_counts(text: str | None) -> int | range | list[int] | None:
    """Read 3, 2-5, 2,4,6 or auto."""
    if text is None or text == "auto":
        return None
    if ends := re.fullmatch(r"(\d{1,9})(?:-|:|\.\.)(\d{1,9})", text):
        return range(int(ends[1]), int(ends[2]) + 1)
    if not re.fullmatch(r"\d{1,9}(,\d{1,9})*", text):
        raise InputError(f"-k must be a number such as 3 or a range such as 2-5, not {text!r}.")
    return [int(count) for count in text.split(",")] if "," in text else int(text)


def _held(text: str) -> tuple[str, Any]:
    """Read means=0,,5 for one column, or means=0,1/,/5,2 with a slash between components."""
    name, _, values = text.partition("=")
    if not values:
        raise InputError(f"--fixed takes a name and values, such as means=0,,5, not {text!r}.")
    if "/" not in values:
        entries = numbers("--fixed", values)
        return name, entries[0] if len(entries) == 1 else entries
    return name, [numbers("--fixed", part) if part else None for part in values.split("/")]


@contextlib.contextmanager
def _cluster(address: str) -> Iterator[None]:
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address!r}: {error}") from error
    with contextlib.closing(client), client.as_current():
        if not client.nthreads():
            say_notes([f"The scheduler at {address} has no workers yet. Waiting for one."])
        yield
