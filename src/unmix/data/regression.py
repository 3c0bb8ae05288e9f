"""Check the data of a regression."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from unmix.advice import first_few
from unmix.data.account import Account
from unmix.data.columns import Columns, dependent_columns
from unmix.data.design import Design, labels, one_for_each_row
from unmix.data.formulas.formula import Built, Side
from unmix.data.formulas.recipe import Recipe, as_frame, check_terms, complete_rows
from unmix.data.formulas.terms import Term
from unmix.data.observations import Observations
from unmix.data.points import Points, as_points, check_finite, describe_column
from unmix.data.scale import varying_columns
from unmix.data.specification import Specification
from unmix.data.subjects import number_subjects
from unmix.data.weights import check_sample_weight
from unmix.errors import InputError, RowError, naming_rows
from unmix.numerics.arrays import Floats, Ints

_NAMED_IN_NOTES = 8


class Layout(NamedTuple):
    """How the columns were read, and what the call says of them."""

    design: Design
    has_intercept: bool
    terms: tuple[Term, ...]
    shared: tuple[int, ...]
    random: tuple[int, ...]


class _Part(NamedTuple):
    values: Floats  # NaN marks a gap
    reader: Columns | Recipe
    has_intercept: bool = True
    terms: tuple[Term, ...] = ()


def read_regression(
    X: Any, y: Any, spec: Specification, sample_weight: Any, limits: Floats | None = None
) -> tuple[Account, Layout]:
    """Return the complete rows, and how they were read.

    X and y are arrays, or a formula and its data frame. `limits` are each row's, of censoring.
    """
    is_formula = spec.formula is not None
    arrays = {} if is_formula else {"X": X, "y": y}
    arrays |= {name: own for name, own in spec.beside.items() if not isinstance(own, str)}
    needs_frame = len(arrays) < 2 + len(spec.beside) or spec.subject_column is not None
    frame = as_frame(y if is_formula else X) if needs_frame else None
    parts = {name: _array_part(name, source) for name, source in arrays.items()}
    n = len(parts["X"].values if frame is None else frame)
    _check_rows_match(parts, n, [y, X, *arrays.values(), spec.subjects])
    if limits is not None and len(limits) != n:
        raise InputError(f"censored has {len(limits):,} limits, but the data have {n:,} rows.")
    if isinstance(sample_weight, str) and frame is not None and sample_weight in frame:
        sample_weight = frame[sample_weight]
    weights, notes = check_sample_weight(sample_weight, n)
    numbers = np.arange(n) if weights is None else np.flatnonzero(weights)
    if frame is not None:
        parts |= _formula_parts(spec.sides(frame), frame, numbers)

    rows, has_gaps = _observations(parts, spec.common_trials)
    rows = replace(rows, weights=weights, limits=limits)
    if spec.has_subjects:
        given = spec.subjects if frame is None else frame.get(spec.subject_column, spec.subjects)
        rows = replace(rows, subjects=number_subjects(given, n)[0]).numbered()
    layout = layout_of({name: own.reader for name, own in parts.items()}, spec, parts["X"], frame)
    notes += [_unportable_note(own.reader) for own in parts.values() if _runs_code(own.reader)]
    account = Account(rows if len(numbers) == n else rows.numbered().take(numbers), tuple(notes))
    account = replace(account, n_unlisted=n - len(numbers))
    account = without_gaps(account, layout.design) if has_gaps else account
    return _checked_subjects(account, layout.design), layout


def layout_of(
    readers: dict[str, Any], spec: Specification, built: _Part | None = None, frame: Any = None
) -> Layout:
    """Return the layout of parts that these readers read, by the names of their arguments."""
    design = Design(
        predictors=readers["X"],
        response=readers["y"],
        gate=readers.get("gate"),
        offset=readers.get("offset"),
        trials=readers.get("trials", spec.common_trials),
        subjects=(spec.subject_column or "") if spec.has_subjects else None,
        formula=spec.formula,
    )
    if spec.formula is not None and built is not None:
        terms, has_intercept = built.terms, built.has_intercept
    else:
        names, has_intercept = labels(design.predictors, "x"), True
        terms = tuple(Term(name, frozenset([name]), (a,)) for a, name in enumerate(names))
    picked = spec.shared_columns(terms, frame), spec.random_columns(terms, frame)
    return Layout(design, has_intercept, terms, *picked)


def _observations(parts: dict[str, _Part], trials: int | None) -> tuple[Observations, bool]:
    """Return the parts as one table, and whether it has a gap."""
    values = {name: part.values for name, part in parts.items()}
    if trials is not None:
        values["trials"] = one_for_each_row("trials", trials, len(values["y"]))
    for name, title in (("y", "The response"), ("offset", "offset"), ("trials", "trials")):
        if name in values and (width := values[name].shape[1]) != 1:
            raise InputError(f"{title} must be one column of numbers, not {width}.")
    has_gaps = [
        check_finite(Points(part.values, part.reader.names), name)
        for name, part in parts.items()
        if part.values.size
    ]
    return table_of(values), any(has_gaps)


def table_of(values: dict[str, Floats]) -> Observations:
    """Return the rows that have these tables of columns, by the names of their arguments."""
    offsets, trials = (values[own][:, 0] if own in values else None for own in ("offset", "trials"))
    return Observations(
        values["y"], None, values["X"], values.get("gate"), offsets=offsets, trials=trials
    )


def _checked_subjects(account: Account, design: Design) -> Account:
    """Return the account less any rows of no subject, if each subject has one weight and gate."""
    if account.data.subjects is None:
        return account
    nameless = np.flatnonzero(account.data.subjects < 0)
    if len(nameless) == len(account.data):
        raise InputError("Every row lacks its subject.")
    account = account.setting_aside(nameless, "Set aside for having no subject: {}.")
    rows: Any = account.data
    columns = {"sample_weight": rows.weights}
    if rows.covariates is not None:
        named = (f"The gate's {name}" for name in labels(design.gate, "z"))
        columns |= dict(zip(named, rows.covariates.T, strict=True))
    for name, column in columns.items():
        if column is not None:
            usual = np.empty(rows.subjects.max() + 1)
            usual[rows.subjects[::-1]] = column[::-1]
            if (differs := np.flatnonzero(column != usual[rows.subjects])).size:
                raise RowError(
                    f"{name} belongs to a whole subject, but in ",
                    int(account.numbers_of(differs)[0]),
                    " it differs from the same subject's first row.",
                )
    return account


def read_gate(gate: Any, frame: Any, context: Mapping[str, Any]) -> tuple[Floats, Columns | Recipe]:
    """Return a gate's covariates and their reader, from an array or from a formula on a frame."""
    if isinstance(gate, str):
        sides = Specification(None, context, gate).sides(frame)
        part = _formula_parts(sides, frame, np.arange(len(frame)))["gate"]
    else:
        part = _array_part("gate", gate)
    if part.values.size:
        check_finite(Points(part.values, part.reader.names), "gate")
    return part.values, part.reader


def unusable_covariates(
    covariates: Floats, names: tuple[str, ...] | None
) -> tuple[tuple[int, ...], list[str]]:
    """Return the covariates that a gate leaves out, and notes that name them."""
    unused, notes = unusable_columns(covariates, names, intercept=True)
    return unused, [note.replace("Left out", "Left out of the gate") for note in notes]


def without_gaps(account: Account, design: Design) -> Account:
    """Return the account less the rows that lack any value."""
    if account.data.are_missing().all():
        empty = np.flatnonzero(np.isnan(account.data.x).all(axis=0))
        names = design.predictors.names
        cause = f": {describe_column(names, empty[0])} is empty" if empty.size else ""
        raise InputError(f"Every row has a missing value{cause}.")
    return account.without_missing()


def unusable_columns(
    values: Floats, names: tuple[str, ...] | None, intercept: bool, *, dependent: bool = True
) -> tuple[tuple[int, ...], list[str]]:
    """Return the columns that say nothing new, and notes that name them."""
    if not intercept:  # a set of rows and its mirror image leave an intercept nothing to explain
        values = np.vstack([values, -values])
    varies = varying_columns(values)
    used, constant = np.flatnonzero(varies), np.flatnonzero(~varies).tolist()
    redundant = []
    if dependent and len(used) > 1:
        redundant = used[dependent_columns(values if varies.all() else values[:, used])].tolist()
    notes = []
    for columns, cause in (
        (constant, "for having one value"),
        (redundant, "as linearly dependent on those before"),
    ):
        if columns:
            listed = first_few((describe_column(names, each) for each in columns), _NAMED_IN_NOTES)
            notes.append(f"Left out {cause}: {listed}.")
    return tuple(sorted(constant + redundant)), notes


def _array_part(name: str, source: Any) -> _Part:
    values, names = as_points(source, name)
    return _Part(values, Columns(values.shape[1], names, tuple(range(values.shape[1]))))


def _check_rows_match(parts: dict[str, _Part], n: int, sources: list[Any]) -> None:
    for name, part in parts.items():
        if len(part.values) != n:
            raise InputError(
                f"{name} has {len(part.values):,} rows, but the predictors have {n:,}."
            )
    indexes = [each.index for each in sources if hasattr(each, "iloc")]
    for index in indexes[1:]:
        if not index.equals(indexes[0]) and index.isin(indexes[0]).all():
            raise InputError(
                "X and y label the same rows in different orders. Align them, or pass arrays to "
                "match rows by position."
            )


def _formula_parts(sides: dict[str, Side], frame: Any, counted: Ints) -> dict[str, _Part]:
    """Rows with gaps are left out first, so that they shape no category or transform."""
    variables = tuple({name: None for side in sides.values() for name in side.variables})
    rows = np.intersect1d(counted, complete_rows(frame, variables), assume_unique=True)
    if not rows.size:
        empty = [name for name in variables if frame[name].isna().all()]
        raise InputError(f"Column {empty[0]!r} is empty." if empty else "No row is complete.")
    parts = {}
    for name, side in sides.items():
        built = side.build(frame if len(rows) == len(frame) else frame.iloc[rows])
        built = _as_yes_or_no(built) if name == "y" else built
        with naming_rows(rows.item):
            check_terms(built.values, built.recipe.names)
        values = built.values
        if len(rows) < len(frame):
            values = np.full((len(frame), values.shape[1]), np.nan)
            values[rows] = built.values
        parts[name] = _Part(values, built.recipe, built.has_intercept, built.terms)
    return parts


def _as_yes_or_no(built: Built) -> Built:
    """Return a response that is a category of two levels as the indicator of its second."""
    match built.recipe.terms:
        case [(multiple, [factor])] if factor.coding is not None and factor.coding.shape == (2, 2):
            terms = ((multiple, (replace(factor, coding=factor.coding[:, 1:]),)),)
            recipe = replace(built.recipe, names=built.recipe.names[1:], terms=terms)
            return built._replace(values=built.values[:, 1:], recipe=recipe)
    return built


def _runs_code(reader: Columns | Recipe) -> bool:
    return isinstance(reader, Recipe) and reader.code is not None


def _unportable_note(recipe: Any) -> str:
    return (
        f"The formula applies code to {', '.join(recipe.variables)} that a file cannot hold, so "
        "this model will not predict after saving and loading."
    )
