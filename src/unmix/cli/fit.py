"""`unmix fit`."""

import functools
from dataclasses import dataclass, replace
from typing import Annotated, Any

import unmix
from unmix.cli.findings import NEED_EVERY_ROW, MixtureFindings, with_table_notes
from unmix.cli.labels import Labels, bin_columns, extended, mixture_columns, write_back
from unmix.cli.many import Many
from unmix.cli.options import Columns, in_use, option, two_limits
from unmix.cli.output import Output
from unmix.cli.reading import Paths, Reading
from unmix.cli.search import Search
from unmix.errors import InputError, naming_rows

_FOR_ROWS = ("--errors", "--relate", "--gate", "--known")
_NEED_ONE_TABLE = ("--counts", "--total", "--window", "--method", "--errors")

Counts = Annotated[
    str | None, option("--counts", "COLUMN", "The rows are bins, and this column counts them.")
]
Total = Annotated[float | None, option("--total", "N", "The sample size, if counts are shares.")]
Window = Annotated[
    str | None, option("--window", "LOW,HIGH", "Fit only the values within, as if truncated.")
]

Errors = Annotated[
    list[str] | None,
    option("--errors", "COLUMN", "The standard errors of a column's values; one for each column."),
]


@dataclass(frozen=True)
class Components:
    """The keywords that only `unmix.fit` takes."""

    family: Annotated[
        list[str] | None,
        option("--family", "NAME", "Such as gaussian, t, lognormal or poisson; or COLUMN=NAME."),
    ] = None
    known: Annotated[
        str | None, option("--known", "COLUMN", "Each row's group, where that is known.")
    ] = None
    trials: Annotated[
        int | None, option("--trials", "N", "For the binomial: each value's number of trials.")
    ] = None
    covariance: Annotated[
        list[str] | None,
        option("--covariance", "NAME", "full, tied, diag, spherical, CV, an mclust code, or all."),
    ] = None
    method: Annotated[
        str,
        option(
            "--method", "NAME", "likelihood, em, pearson, moments, projection, tails, clustering."
        ),
    ] = "likelihood"
    variance: Annotated[
        float | None, option("--variance", "V", "For the method moments: a known, shared variance.")
    ] = None
    form: Annotated[
        str | None, option("--form", "NAME", "The variant of projection or clustering.")
    ] = None
    resolution: Annotated[
        float | None, option("--resolution", "STEP", "Values were rounded to this.")
    ] = None
    truncated: Annotated[
        str | None,
        option("--truncated", "LOW,HIGH", "Nothing outside was recorded; 0, is one limit."),
    ] = None
    censored: Annotated[
        str | None, option("--censored", "LOW,HIGH", "A value at a limit may lie beyond it.")
    ] = None

    def keywords(self) -> dict[str, Any]:
        structures = [name for names in self.covariance or () for name in names.split(",")]
        keywords = {"labels" if name == "known" else name: own for name, own in vars(self).items()}
        return keywords | {
            "family": _family(self.family or []),
            "covariance": structures[0] if len(structures) == 1 else structures or None,
            "truncated": two_limits("--truncated", self.truncated),
            "censored": two_limits("--censored", self.censored),
        }


def fit(
    *,
    files: Paths,
    columns: Columns = None,
    counts: Counts = None,
    total: Total = None,
    window: Window = None,
    errors: Errors = None,
    search: Search,
    components: Components,
    many: Many,
    findings: MixtureFindings,
    output: Output,
    labels: Labels = None,
    reading: Reading,
) -> None:
    """Find the groups in measurements, categories or a histogram."""
    from unmix.tables.sample import Sample
    from unmix.tables.table import Table
    from unmix.verbs.fit_input import family_of_starts

    output.check(inputs=[*files, *(search.init or ())], tables=[labels, many.target])
    named, keywords = columns or (), components.keywords()
    if many.is_asked:
        many.fit(files, named, keywords, search, output, reading, labels)
        return
    keywords |= search.keywords()
    keywords["family"] = keywords["family"] or family_of_starts(keywords.get("init"))
    whole_for = in_use(output.context, (*_NEED_ONE_TABLE, *NEED_EVERY_ROW))
    source = reading.open(files, named, on_cluster=bool(search.scheduler), whole_for=whole_for)
    histogram, fitted = None, source
    if isinstance(source, Table):
        outcomes, of_rows = findings.outcomes(source), in_use(output.context, _FOR_ROWS)
        if counts and of_rows:
            raise InputError(f"{of_rows[0]} needs a row for each value, so takes no --counts.")
        plan = _planner(keywords, has_one_kind=bool(window or errors))
        roles = search.weights, counts, total, errors or (), outcomes
        sample = Sample.of(source, named, *roles, plan=plan, may_be_bins=not of_rows)
        if limits := two_limits("--window", window):
            sample, keywords["truncated"] = sample.within(limits, keywords["truncated"])
        sample.check_recorded(keywords["truncated"])
        keywords["censored"] = sample.censored(keywords["censored"])
        with naming_rows(sample.table.name_row):
            result = search.run(unmix.fit, sample.data, **keywords | sample.arguments())
        if (histogram := sample.histogram) and len(histogram.places) == 1:
            # Bins carry no name, but pictures and `unmix predict` can use their column's.
            result = replace(result, columns=replace(result.columns, names=(histogram.places[0],)))
        result, fitted = with_table_notes(result, sample.table, sample.notes), sample.table
    else:
        result = search.run(unmix.fit, source, sample_weight=search.weights, **keywords)
    findings.deliver(result, fitted, output, search.rng)
    if labels:
        add = bin_columns(result, histogram) if histogram else mixture_columns(result)
        write_back(extended(source, add), labels)


def _planner(keywords: dict[str, Any], has_one_kind: bool) -> Any:
    """Return `plan_reading` for these options, as `unmix.fit` itself would choose columns."""
    from unmix.tables.plan import plan_reading
    from unmix.verbs.fit_input import implies_gaussian, needs_measurements

    return functools.partial(
        plan_reading,
        **{name: keywords[name] for name in ("family", "gate", "labels") if name in keywords},
        numbers_are_gaussian=implies_gaussian(keywords),
        needs_measurements=has_one_kind or needs_measurements(keywords),
    )


def _family(given: list[str]) -> Any:
    """Read one name, or pairs such as age=gaussian,visits=poisson."""
    parts = [part for text in given for part in text.split(",")]
    if not any("=" in part for part in parts):
        return parts[0] if len(parts) == 1 else parts or None
    if not all("=" in part for part in parts):
        raise InputError("--family takes a name for all the columns, or else pairs COLUMN=NAME.")
    return dict(part.rsplit("=", 1) for part in parts)
