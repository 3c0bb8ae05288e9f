"""What `unmix fit` and `unmix regress` say about a fit, beyond its summary."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

import unmix
from unmix.advice import first_few
from unmix.cli.console import working
from unmix.cli.options import flag, numbers, option
from unmix.cli.output import Output
from unmix.errors import InputError

if TYPE_CHECKING:
    from unmix.report.evidence import Evidence
    from unmix.tables.table import Table

NEED_EVERY_ROW = ("--test", "--relate", "--enumerate", "--independence")
_ROWS_NAMED = 20


@dataclass(frozen=True)
class Findings:
    """The intervals and the test that are asked for."""

    intervals: Annotated[bool, flag("--intervals", "Add intervals, cut-offs, a verdict.")] = False
    level: Annotated[float, option("--level", "P", "The confidence level.")] = 0.95
    interval_method: Annotated[
        str, option("--interval-method", "NAME", "auto, information or bootstrap.")
    ] = "auto"
    test: Annotated[
        str | None, option("--test", "K,M", "Test K components against M, such as 1,2.")
    ] = None
    enumerate_to: Annotated[
        int | None,
        option(
            "--enumerate", "K", "Tabulate and test 1 to K groups, each searched in full.", min=1
        ),
    ] = None
    relate: Annotated[
        list[str] | None,
        option("--relate", "COLUMN", "Compare a column that is not fitted across the groups."),
    ] = None
    replicates: Annotated[
        int | None, option("--replicates", "N", "The size of any bootstrap.", min=20)
    ] = None

    def __post_init__(self) -> None:
        """Refuse a bad option before the fit, which may be long."""
        from unmix.data.arguments import check_choice, check_probability
        from unmix.inference.uncertainty import METHODS

        check_probability("--level", self.level)
        check_choice("--interval-method", self.interval_method, METHODS)
        self._hypotheses()

    def outcomes(self, source: Any) -> dict[str, Any]:
        """Return the columns of a table that are to be related to the groups, by name."""
        from unmix.tables.variables import outcome_columns

        return outcome_columns(source, self.relate) if self.relate else {}

    def deliver(self, result: Any, source: Any, output: Output, rng: int) -> None:
        """Print the fit with what was asked of it. `source` has the rows that it was given."""
        how: dict[str, Any] = {"rng": rng}
        if self.replicates:
            how["n_replicates"] = self.replicates
        evidence = self._evidence(result, self.intervals or bool(output.report), how)
        if hypotheses := self._hypotheses():
            with working("Testing") as progress:
                test = unmix.test_components(result, progress=progress, **hypotheses, **how)
            evidence = replace(evidence, test=test)
        if self.enumerate_to:
            with working("Enumerating") as progress:
                table = result.enumeration(self.enumerate_to, progress=progress, **how)
            evidence = replace(evidence, enumeration=table)
        evidence = evidence.relating(result, self.outcomes(source), self.level, rng)
        extras = {"selection": result.selection, **evidence.tables()}
        output.deliver(result, extras=extras, sections=evidence.sections(), evidence=evidence)

    def _evidence(self, result: Any, with_intervals: bool, how: dict[str, Any]) -> "Evidence":
        from unmix.report.evidence import Evidence

        if not with_intervals:
            return Evidence()
        with working("Finding intervals") as progress:
            method = self.interval_method
            return Evidence.of(result, self.level, method=method, progress=progress, **how)

    def _hypotheses(self) -> dict[str, Any]:
        if (text := self.test) is None:
            return {}
        counts = text.split(",")
        if len(counts) > 2 or not all(count.isdecimal() and len(count) < 10 for count in counts):
            raise InputError(f"--test takes two numbers of components, such as 1,2, not {text!r}.")
        return dict(zip(("null", "alternative"), map(int, counts), strict=False))


@dataclass(frozen=True)
class MixtureFindings(Findings):
    """With those that only `unmix fit` has."""

    quantiles: Annotated[
        str | None, option("--quantiles", "P,Q", "Add each group's quantiles, such as 0.025,0.975.")
    ] = None
    independence: Annotated[
        bool, flag("--independence", "Test each pair of columns for dependence within groups.")
    ] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._shares()

    def _evidence(self, result: Any, with_intervals: bool, how: dict[str, Any]) -> "Evidence":
        shares = self._shares()
        if shares and not result.model.is_one_column:
            raise InputError("--quantiles is for a fit of one column of numbers.")
        found = super()._evidence(result, with_intervals or bool(shares), how | {"shares": shares})
        if not self.independence:
            return found
        return replace(found, independence=result.local_independence(rng=how["rng"]))

    def _shares(self) -> list[float]:
        from unmix.data.arguments import check_probability

        given = numbers("--quantiles", self.quantiles) if self.quantiles else []
        return [check_probability("Each of --quantiles", share) for share in given]


def with_table_notes(result: Any, table: "Table", notes: Sequence[str]) -> Any:
    """Add how the table was read, and where in it the rows that were set aside are."""
    notes = [*table.notes, *notes, *result.notes]
    # A result counts rows of data from 0; a spreadsheet counts every row from 1.
    if len(rows := table.frame.index[result.set_aside]):
        listed = first_few(rows, _ROWS_NAMED)
        notes.append(f"Set aside, as a spreadsheet numbers the rows of {table.name}: {listed}.")
    return replace(result, notes=tuple(notes))
