"""The options that `unmix recover` and the commands of `unmix experiment` share."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from unmix.cli.console import say_notes
from unmix.cli.options import Seed, flag, numbers, option
from unmix.cli.reading import Reading
from unmix.errors import InputError

COMPONENTS = option("--components -k", "N", "The number of vectors, or auto.")
Budget = Annotated[int | None, option("--budget", "N", "The most replies to spend.")]
Tolerance = Annotated[float | None, option("--tol", "X", "The l2 error that is small enough.")]
Baseline = Annotated[
    bool | None,
    typer.Option(
        "--baseline/--no-baseline", help="Whether each vector adds a constant; else recognised."
    ),
]
Response = Annotated[
    str | None,
    option("--response", "KIND", "linear, saturating, rating or yes-no; else recognised."),
]


@dataclass(frozen=True)
class QueryOptions:
    """The features, and what a query may be."""

    n_features: Annotated[
        int | None, option("--features -n", "N", "The length of each vector.")
    ] = None
    names: Annotated[str | None, option("--names", "A,B,...", "The features' names.")] = None
    queries: Annotated[
        str | None,
        option("--queries", "LIMIT", "What a query may be: norm (default), box, binary."),
    ] = None
    limits: Annotated[
        Path | None,
        option("--limits", "FILE", "A row for each feature: name, low, high; unit, step if any."),
    ] = None
    ends: Annotated[
        str | None, option("--range", "LOW,HIGH", "The range of every feature's settings.")
    ] = None
    levels: Annotated[
        str | None, option("--levels", "N|A,B,...", "How many settings a range has, or which.")
    ] = None
    max_active: Annotated[
        int | None, option("--max-active", "N", "The most features in use in one query.")
    ] = None
    total: Annotated[float | None, option("--total", "X", "What a query must add up to.")] = None
    allowed: Annotated[
        Path | None, option("--allowed", "FILE", "The only queries that can be run, one a row.")
    ] = None

    @property
    def files(self) -> list[Path]:
        return [path for path in (self.limits, self.allowed) if path]

    def keywords(self, default_features: int | None = None) -> dict[str, Any]:
        """Return n_features, feature_names and queries."""
        names, queries = self._limit()
        if self.names is not None:
            names = [name.strip() for name in self.names.split(",")]
        n_features = len(names) if names else default_features
        if self.n_features is None and n_features is None:
            raise InputError(
                "This needs --features, the length of a query, or a file that names them."
            )
        if self.n_features is not None:
            n_features = self.n_features
        return {"n_features": n_features, "feature_names": names, "queries": queries}

    def _limit(self) -> tuple[list[str] | None, Any]:
        from unmix.queries.limits import NAMED, QueryLimits
        from unmix.tables.features import read_allowed, read_feature_ranges

        if sum(given is not None for given in (self.queries, self.ends, *self.files)) > 1:
            raise InputError("Give only one of --queries, --range, --limits and --allowed.")
        more: dict[str, Any] = {"max_active": self.max_active, "total": self.total}
        if self.levels is not None:
            more["levels"] = (
                int(self.levels) if self.levels.isdecimal() else numbers("--levels", self.levels)
            )
        stated = {name: value for name, value in more.items() if value is not None}
        if stated and (named := NAMED.get(self.queries or "norm")):
            return None, replace(named, **stated)
        if stated and not (self.ends or self.limits):
            raise InputError(
                "--levels, --max-active and --total need --range or --limits. For pools, give "
                "--queries binary."
            )
        if self.ends:
            return None, QueryLimits(*pair("--range", self.ends), **more)
        if not self.files:
            return None, self.queries or "norm"
        table = Reading().table(self.files[0])
        say_notes(table.notes)
        if self.allowed:
            return read_allowed(table)
        names, ranges = read_feature_ranges(table)
        return names, QueryLimits(**more | ranges)


@dataclass(frozen=True)
class RecoveryOptions:
    n_components: Annotated[str, COMPONENTS] = "2"
    sparsity: Annotated[
        int | None, option("--sparsity", "N", "The most nonzeros in a vector, if known.")
    ] = None
    sigma: Annotated[float | None, option("--sigma", "SD", "Of the noise, if known.")] = None
    baseline: Baseline = None
    response: Response = None
    budget: Budget = None
    tol: Tolerance = None
    method: Annotated[str, option("--method", "NAME", "adaptive or mazumdar-pal.")] = "adaptive"
    n_rows: Annotated[
        int | None, option("--rows", "N", "mazumdar-pal: the number of Gaussian queries.")
    ] = None
    repeats: Annotated[
        int | None, option("--repeats", "N", "mazumdar-pal: the replies to each query.")
    ] = None
    failure_probability: Annotated[
        float | None, option("--failure-probability", "P", "mazumdar-pal: sets the batch sizes.")
    ] = None
    polish: Annotated[bool, flag("--polish", "mazumdar-pal: finish with pooled EM.")] = False
    rng: Seed = 0

    def keywords(self) -> dict[str, Any]:
        return vars(self) | {"n_components": count_of(self.n_components)}


def count_of(text: str) -> int | None:
    """Return the number of vectors that -k gives; None for auto."""
    try:
        return None if text == "auto" else int(text)
    except ValueError:
        raise InputError(f"-k must be a whole number or auto, not {text!r}.") from None


def pair(name: str, text: str) -> tuple[float, float]:
    match numbers(name, text):
        case [float(low), float(high)]:
            return low, high
    raise InputError(f"{name} takes two numbers, as in 0,10, not {text!r}.")
