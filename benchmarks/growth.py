"""How the time of a default call grows with the rows, on data that no few Gaussians fit."""

import itertools
import warnings
from collections.abc import Callable

import numpy as np

import unmix
from benchmarks.harness import duration, print_section, timed

Draw = Callable[[np.random.Generator, tuple[int, int]], np.ndarray]

KINDS: dict[str, Draw] = {
    "skewed": lambda rng, shape: rng.lognormal(size=shape),
    "uniform": lambda rng, shape: rng.random(shape),
    "integer": lambda rng, shape: rng.poisson(4, shape).astype(float),
}
COLUMNS, ROWS, MISSING = (1, 5, 30), (1_000, 10_000, 100_000), 0.05


def draw(kind: str, shape: tuple[int, int], has_gaps: bool) -> np.ndarray:
    rng = np.random.default_rng(shape)
    values = KINDS[kind](rng, shape)
    return np.where(has_gaps & (rng.random(shape) < MISSING), np.nan, values)


def measure(kind: str, n_columns: int, has_gaps: bool) -> list[str]:
    tables = [draw(kind, (n, n_columns), has_gaps) for n in ROWS]
    unmix.fit(tables[0])
    times, fits = zip(*(timed(lambda x=x: unmix.fit(x), 2) for x in tables), strict=True)
    return [
        f"{kind}, {n_columns}{', with gaps' * has_gaps}",
        *map(duration, times),
        ", ".join(f"{more / fewer:.1f}x" for fewer, more in itertools.pairwise(times)),
        ", ".join(str(fit.n_components) for fit in fits),
    ]


def main() -> None:
    warnings.simplefilter("ignore", unmix.FitWarning)
    settings = itertools.product(KINDS, COLUMNS, (False, True))
    print_section(
        "Ten times the rows",
        "`fit` with nothing stated, on one population with independent lognormal, uniform or "
        f"Poisson columns. With gaps, {MISSING:.0%} of the cells are missing.",
        ["data, columns", *(f"{n:,} rows" for n in ROWS), "growth", "groups found"],
        [measure(kind, d, has_gaps) for kind, d, has_gaps in settings if d > 1 or not has_gaps],
    )


if __name__ == "__main__":
    main()
