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
    from unmix.tables.table import Table

_ROWS_NAMED = 20


@dataclass(frozen=True)
class Findings:
    """The intervals and the test that are asked for."""

    intervals: Annotated[bool, flag("--intervals", "Add intervals, cut-offs, a verdict.")] = False
    quantiles: Annotated[
        str | None, option("--quantiles", "P,Q", "Add each group's quantiles, such as 0.025,0.975.")
    ] = None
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
    independence: Annotated[
        bool, flag("--independence", "Test each pair of columns for dependence within groups.")
    ] = False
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
        self._shares()

    def outcomes(self, source: Any) -> dict[str, Any]:
        """Return the columns of a table that are to be related to the groups, by name."""
        from unmix.tables.variables import outcome_columns

        return outcome_columns(source, self.relate or ())

    def deliver(self, result: Any, source: Any, output: Output, rng: int) -> None:
        """`source` has a row for each that the fit was given."""
        from unmix.report.evidence import Evidence

        how: dict[str, Any] = {"rng": rng}
        if self.replicates:
            how["n_replicates"] = self.replicates
        evidence = Evidence()
        if self.intervals or self.quantiles or output.report:
            with working("Finding intervals") as progress:
                evidence = Evidence.of(
                    result,
                    self.level,
                    method=self.interval_method,
                    shares=self._shares(),
                    progress=progress,
                    **how,
                )
        if self.quantiles and evidence.intervals is not None and evidence.quantiles is None:
            raise InputError("--quantiles is for a fit of one column of numbers.")
        if hypotheses := self._hypotheses():
            with working("Testing") as progress:
                test = unmix.test_components(result, progress=progress, **hypotheses, **how)
            evidence = replace(evidence, test=test)
        if self.enumerate_to:
            with working("Enumerating") as progress:
                table = result.enumeration(self.enumerate_to, progress=progress, **how)
            evidence = replace(evidence, enumeration=table)
        if self.independence:
            if not hasattr(result, "local_independence"):
                raise InputError("--independence is for the columns of `unmix fit`.")
            evidence = replace(evidence, independence=result.local_independence(rng=rng))
        evidence = evidence.relating(result, self.outcomes(source), self.level, rng)
        extras = {"selection": result.selection, **evidence.tables()}
        output.deliver(result, extras=extras, sections=evidence.sections(), evidence=evidence)

    def _shares(self) -> list[float]:
        from unmix.data.arguments import check_probability

        given = numbers("--quantiles", self.quantiles) if self.quantiles else []
        return [check_probability("Each of --quantiles", share) for share in given]

    def _hypotheses(self) -> dict[str, Any]:
        if (text := self.test) is None:
            return {}
        counts = text.split(",")
        if len(counts) > 2 or not all(count.isdecimal() and len(count) < 10 for count in counts):
            raise InputError(f"--test takes two numbers of components, such as 1,2, not {text!r}.")
        return dict(zip(("null", "alternative"), map(int, counts), strict=False))


def with_table_notes(result: Any, table: "Table", notes: Sequence[str]) -> Any:
    """Add how the table was read, and where in it the rows that were set aside are."""
    notes = [*table.notes, *notes, *result.notes]
    # A result counts rows of data from 0; a spreadsheet counts every row from 1.
    if len(rows := table.frame.index[result.set_aside]):
        listed = first_few(rows, _ROWS_NAMED)
        notes.append(f"Set aside, as a spreadsheet numbers the rows of {table.name}: {listed}.")
    return replace(result, notes=tuple(notes))
