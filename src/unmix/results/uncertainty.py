"""The intervals of any fit, and what a saved fit keeps of them."""

import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from unmix.data.arguments import check_choice, check_count, check_probability, check_rng
from unmix.errors import InputError
from unmix.fitting.progress import Progress, reporting
from unmix.inference.quantities import Quantities
from unmix.inference.spread import (
    AUTO,
    LEAST_REPLICATES,
    METHODS,
    REPLICATES,
    Spread,
    assess,
    bounds,
)
from unmix.inference.subject import Subject
from unmix.limits import MAX_REPLICATES
from unmix.numerics.arrays import Floats, Seed
from unmix.results.base import Result

if TYPE_CHECKING:
    import pandas as pd

_DEFAULTS = (AUTO, REPLICATES, 0)
_SAVING_BUDGET = 1e9  # rough nanoseconds
_SIMULATED = (
    "This fit no longer has its data, so the intervals come from rows simulated from it. "
    "A fit that is saved after calling intervals() keeps those of the data."
)


@dataclass(frozen=True)
class Keepsake:
    """What stands in for a saved fit's data."""

    spread: Spread | None = None
    sketch: dict[str, Floats] = field(default_factory=dict)  # enough to simulate rows like them


class Uncertain(Result):
    """A fit that has intervals. Its fields include `data`, which is not saved, and `_keepsake`."""

    _kind = "fit"

    def intervals(
        self,
        level: float = 0.95,
        *,
        method: str = AUTO,
        n_replicates: int = REPLICATES,
        rng: Seed = 0,
        progress: bool | Progress = False,
    ) -> "pd.DataFrame":
        """Return a confidence interval for every parameter, given the model that was fitted.

        Parameters
        ----------
        level : float
        method : {"auto", "information", "bootstrap"}
            "auto" uses the observed information wherever the likelihood is close to a parabola,
            and otherwise the bootstrap.
        n_replicates : int
            Of the bootstrap.
        rng : int, Generator or None
        progress : bool or callable
            During a bootstrap, show a progress bar or call ``progress(done, total)``.

        Returns
        -------
        DataFrame
            Columns component, parameter, estimate, se, lower and upper. Component -1 is the whole
            mixture. ``attrs["method"]`` names the method, and ``attrs["notes"]`` says why.
        """
        level = check_probability("level", level)
        with reporting(progress, "Bootstrap") as report:
            spread = self._spread(method, n_replicates, rng, report)
        quantities = self._quantities()
        lower, upper = bounds(quantities, spread, level)
        columns = {
            "component": quantities.components,
            "parameter": np.array(quantities.names, dtype=object),
            "estimate": quantities.estimates,
            "se": spread.se,
            "lower": lower,
            "upper": upper,
        }
        listed = {name: column[quantities.listed] for name, column in columns.items()}
        return table_of(listed, spread, level, self._caveats)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit as JSON that `unmix.load` reads: without its data, but with its intervals.

        Intervals that would take long are kept only if they have been asked for already.
        """
        fit: Any = self
        if fit.data is not None:
            spread = self._spreads.get(_DEFAULTS)
            with suppress(InputError):  # a fit that has no intervals is still worth saving
                spread = spread or self._assess(*_DEFAULTS, budget=_SAVING_BUDGET)
            fit = replace(fit, _keepsake=Keepsake(spread, self._sketch()))
        Result.save(fit, path)

    def _quantities(self) -> Quantities:
        raise NotImplementedError

    def _subject(self) -> Subject:
        raise NotImplementedError

    def _sketch(self) -> dict[str, Floats]:
        raise NotImplementedError

    @property
    def _caveats(self) -> tuple[str, ...]:
        return ()

    @property
    def _needs_joint_spread(self) -> bool:
        return False

    @cached_property
    def _spreads(self) -> dict[tuple[str, int, int], Spread]:
        kept = self._keepsake.spread  # type: ignore[attr-defined]
        return {_DEFAULTS: kept} if kept else {}

    def _spread(
        self, method: str, n_replicates: int, rng: Seed, progress: Progress | None
    ) -> Spread:
        check_choice("method", method, METHODS)
        count = check_count(
            "n_replicates", n_replicates, least=LEAST_REPLICATES, most=MAX_REPLICATES
        )
        key = (method, count, rng) if isinstance(rng, int) else None
        spread = self._spreads.get(key) if key else None
        spread = spread or self._assess(method, count, rng, progress=progress)
        assert spread is not None
        if key:
            self._spreads[key] = spread
        return spread

    def _assess(self, method: str, count: int, rng: Seed, **options: Any) -> Spread | None:
        spread = assess(self._subject(), method, count, check_rng(rng), **options)
        if spread is None:
            return None
        notes = (*spread.notes, _SIMULATED) if self.data is None else spread.notes  # type: ignore[attr-defined]
        return replace(
            spread, notes=notes, joint=spread.joint if self._needs_joint_spread else None
        )


def table_of(
    columns: dict[str, Any], spread: Spread, level: float, notes: tuple[str, ...]
) -> "pd.DataFrame":
    import pandas as pd

    table = pd.DataFrame(columns)
    table.attrs.update(level=level, method=spread.method, notes=spread.notes + notes)
    return table
