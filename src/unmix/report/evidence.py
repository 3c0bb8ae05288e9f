"""How sure a fit is: its intervals, cut-offs and test, as tables for a page or a terminal."""

import math
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from unmix.errors import InputError
from unmix.report.classes import enumeration_grid, independence_grid, odds_grid
from unmix.report.content import Grid, number, p_text
from unmix.results.mixture import REFERENCE_INTERVAL, MixtureFit
from unmix.results.text import aligned, printable

if TYPE_CHECKING:
    import pandas as pd

    from unmix.numerics.arrays import Floats
    from unmix.results.component_test import ComponentTest
    from unmix.results.goodness_of_fit import GoodnessOfFit
    from unmix.results.verdict import Verdict

_WIDTH, _MOST_FOLDED_ROWS = 100, 40  # in a terminal

_QUICK_TEST = 1e6  # rows times parameters times classes, up to which a report tests unasked


@dataclass(frozen=True)
class Evidence:
    intervals: "pd.DataFrame | None" = None
    cutoffs: "pd.DataFrame | None" = None
    quantiles: "pd.DataFrame | None" = None
    test: "ComponentTest | None" = None
    verdict: "Verdict | None" = None
    notes: tuple[str, ...] = ()
    modes: "Floats | None" = None
    goodness_of_fit: "GoodnessOfFit | None" = None
    relations: "Mapping[str, pd.DataFrame] | None" = None  # by the outcome's name
    odds_ratios: "pd.DataFrame | None" = None
    enumeration: "pd.DataFrame | None" = None
    independence: "pd.DataFrame | None" = None

    @classmethod
    def of(
        cls, fit: Any, level: float = 0.95, *, shares: Any = None, progress: Any = None, **how: Any
    ) -> "Evidence":
        """Return the intervals and the verdict; in one column, cut-offs and quantiles too."""
        verdict = fit.verdict()
        try:
            intervals = fit.intervals(level, progress=progress, **how)
        except InputError as error:
            return cls(verdict=verdict, notes=(f"There are no intervals. {error}",))
        evidence = cls(intervals, verdict=verdict, notes=tuple(intervals.attrs["notes"]))
        if fit.gate_names and fit.n_components > 1:
            evidence = replace(evidence, odds_ratios=fit.odds_ratios(level, **how))
        if not isinstance(fit, MixtureFit) or not fit.model.is_one_column:
            return evidence
        cutoffs = fit.cutoffs(level, **how) if fit.n_components > 1 else None
        if cutoffs is not None:
            notes = dict.fromkeys([*evidence.notes, *cutoffs.attrs["notes"]])
            evidence = replace(evidence, notes=tuple(notes))
        with suppress(InputError):  # only bins have this test, and only enough of them
            evidence = replace(evidence, goodness_of_fit=fit.goodness_of_fit())
        quantiles = fit.quantiles(shares or REFERENCE_INTERVAL, level, **how)
        return replace(evidence, cutoffs=cutoffs, quantiles=quantiles, modes=fit.modes())

    def with_class_checks(self, fit: Any) -> "Evidence":
        """Return the evidence with whatever a report on latent classes has that it still lacks."""
        evidence = self
        if evidence.independence is None:
            with suppress(InputError):  # a loaded fit has no rows to check
                evidence = replace(evidence, independence=fit.local_independence())
        if evidence.enumeration is None and fit.data is not None:
            work = len(fit.data) * fit.n_parameters * fit.n_components
            count = {} if work < _QUICK_TEST else {"n_replicates": 0}
            with suppress(InputError):
                evidence = replace(evidence, enumeration=fit.enumeration(**count))
        return evidence

    def relating(
        self, fit: Any, outcomes: Mapping[str, Any], level: float = 0.95, rng: int = 0
    ) -> "Evidence":
        """Return the evidence with each outcome compared across the groups, or a note why not."""
        relations, notes = {}, [*self.notes]
        for name, outcome in outcomes.items():
            try:
                relations[str(name)] = table = fit.relate(outcome, level, rng=rng)
                notes += [f"{name}: {note}" for note in table.attrs["notes"]]
            except InputError as error:
                notes.append(f"{name} is not compared across the groups. {error}")
        return replace(self, relations=relations or None, notes=tuple(notes))

    @property
    def level(self) -> str:
        return "" if self.intervals is None else f"{100 * self.intervals.attrs['level']:g}%"

    def tables(self) -> dict[str, Any]:
        """What was found, by name."""
        found = {name: value for name, value in vars(self).items() if name != "notes"}
        return {name: value for name, value in found.items() if value is not None}

    def grids(self, noun: str = "group") -> Iterator[Grid]:
        """Yield a table for each thing that was found. `noun` is what a component is called."""
        ends = ["lower", "upper", "se"]
        if self.intervals is not None:
            manner = f"with {self.level} intervals ({self.intervals.attrs['method']})"
            # Correlations grow with the square of the columns, and would bury the rest.
            is_correlation = self.intervals.parameter.str.startswith("correlation[")
            for correlations, table in self.intervals.groupby(is_correlation):
                rows = [
                    [row.parameter, _group(row.component), *_cells(row.estimate, row)]
                    for row in table.itertuples()
                ]
                caption = f"{'Correlations' if correlations else 'Estimates'} {manner}"
                header = ["parameter", noun, "estimate", *ends]
                yield Grid(caption, header, rows, folded=bool(correlations))
        if self.cutoffs is not None:
            rows = [
                [
                    f"{row.below} and {row.above}",
                    *_cells(row.cutoff, row),
                    f"{row.misclassification:.2%}",
                ]
                for row in self.cutoffs.itertuples()
            ]
            header = [f"{noun}s", "cut-off", *ends, "misplaced"]
            yield Grid(f"Cut-offs with {self.level} intervals", header, rows)
        if self.quantiles is not None:
            rows = [
                [row.component, f"{100 * row.quantile:g}%", *_cells(row.estimate, row)]
                for row in self.quantiles.itertuples()
            ]
            header = [noun, "share below", "value", *ends]
            yield Grid(f"Quantiles with {self.level} intervals", header, rows)
        if self.odds_ratios is not None:
            yield odds_grid(self.odds_ratios, noun)
        if self.enumeration is not None:
            yield enumeration_grid(self.enumeration)
        if self.independence is not None:
            yield independence_grid(self.independence)
        for name, table in (self.relations or {}).items():
            keys = [key for key in ("component", "level") if key in table]
            rows = [
                [*(getattr(row, key) for key in keys), *_cells(row.estimate, row)]
                for row in table.itertuples()
            ]
            caption = (
                f"{printable(name)} by {noun}, corrected for misclassification, with "
                f"{100 * table.attrs['level']:g}% intervals ({p_text(table.attrs['p_value'])})"
            )
            header = [noun, name, "share"] if "level" in table else [noun, "mean"]
            yield Grid(caption, [*header, *ends], rows)

    def sections(self) -> list[str]:
        """Return the tables and the verdict as text, in the words of a fit's summary."""
        sections = []
        for grid in self.grids("component"):
            if grid.folded and len(grid.rows) > _MOST_FOLDED_ROWS:
                sections.append(f"{grid.caption}: {len(grid.rows):,} rows, given by --json.")
                continue
            cells = [[printable(str(cell)) for cell in row] for row in (grid.header, *grid.rows)]
            sections.append("\n".join([grid.caption, *aligned(cells)]))
        if self.modes is not None:
            sections.append(f"Peaks of the density: {', '.join(map(number, self.modes))}")
        if self.verdict and not math.isnan(self.verdict.lead):
            sections.append(textwrap.fill(str(self.verdict), _WIDTH))
        if self.goodness_of_fit:
            sections.append(self.goodness_of_fit.summary())
        return sections + ([replace(self.test, notes=()).summary()] if self.test else [])


def _group(component: int) -> str:
    return "all" if component < 0 else str(component)


def _cells(estimate: float, row: Any) -> list[str]:
    return [number(value, row.se) for value in (estimate, row.lower, row.upper, row.se)]
