"""Apply the rule for columns to a table in memory, and hold its categories as numbers."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from unmix.data.account import Account
from unmix.data.cells import as_cells, columns_in
from unmix.data.columns import Columns, usable_columns
from unmix.data.kinds import (
    CATEGORICAL,
    GAUSSIAN,
    Choice,
    choose_families,
    is_by_column,
    kind_of,
)
from unmix.data.levels import find_levels, in_scale_order
from unmix.data.measurements import check_width
from unmix.data.points import Points, column_names, describe_column
from unmix.data.weights import check_sample_weight
from unmix.errors import InputError
from unmix.limits import MAX_LEVELS

REMEDY = "To fit one, name it in family={column: name}"


@dataclass(frozen=True)
class Typed:
    """The columns of a table that are to be fitted, each with a family of its own."""

    columns: Columns  # with the levels of its categories
    families: tuple[str, ...]  # of those that it uses
    has_open_scales: bool  # its Gaussians may take a log scale

    def keep_usable(self, account: Account) -> tuple[Account, "Typed"]:
        """Return both without what is constant, or is a Gaussian that others determine."""
        values, columns = account.data.values, self.columns
        gaussians = [a for a, family in enumerate(self.families) if family == GAUSSIAN]
        points = Points(values, columns.labels)
        kept, notes = usable_columns(points, for_gaussians=False, correlated=gaussians)
        if len(kept) < values.shape[1]:
            account = replace(account, data=replace(account.data, values=values[:, kept]))
        columns = replace(columns, used=tuple(columns.used[a] for a in kept))
        families = tuple(self.families[a] for a in kept)
        is_open = self.has_open_scales and GAUSSIAN in families
        return account.noting(*notes), Typed(columns, families, is_open)


class Chosen(NamedTuple):
    """What is to be fitted. Without `typed`, it is measurements of the one `family`."""

    data: Any
    family: Any
    typed: Typed | None = None
    notes: tuple[str, ...] = ()


def choose(data: Any, family: Any, sample_weight: Any, numbers_are_gaussian: bool) -> Chosen:
    """Return the columns to fit, with a note. `family` may be a `Choice` that was made already."""
    if isinstance(family, Choice):
        return apply_choice(data, family)
    if (choice := decide(data, family, sample_weight, numbers_are_gaussian)) is None:
        return Chosen(data, None if is_by_column(family) else family)
    is_as_stated = family == CATEGORICAL or len(family or ()) == len(choice.families)
    is_news = choice.left_out or (choice.is_mixed and not is_as_stated)
    return apply_choice(data, choice)._replace(notes=(choice.note(REMEDY),) if is_news else ())


def decide(
    data: Any, family: Any, sample_weight: Any, numbers_are_gaussian: bool, heeds_names: bool = True
) -> Choice | None:
    """Return the choice of columns, or None if all are to be taken as measurements.

    They are where `family` names one for measurements, and with `numbers_are_gaussian` where the
    table has nothing but numbers.
    """
    if not (family is None or is_by_column(family)):
        return None
    given = columns_in(data)
    is_closed = numbers_are_gaussian and all(own.dtype.kind in "fiub" for own in given)
    if not (given and len(given[0])) or (family is None and (len(given) == 1 or is_closed)):
        return None
    check_width(len(given))
    cells, weights = _cells(data), check_sample_weight(sample_weight, len(given[0]))[0]
    n_rows = len(given[0]) if weights is None else float(weights.sum())
    heeds_names = heeds_names and len(given) > 1 and column_names(data) is not None
    kinds = {key: kind_of(key if heeds_names else None, own, n_rows) for key, own in cells.items()}
    choice = choose_families(kinds, cells, family, n_rows)
    choice.check("data", "Name a column in family={column: name}")
    return choice


def apply_choice(data: Any, choice: Choice) -> Chosen:
    """Return the chosen columns as numbers."""
    if choice.is_plain and not choice.left_out:
        return Chosen(data, choice.plain_family)
    names, cells = column_names(data), _cells(data)
    levels = tuple(
        _levels(describe_column(names, a), own) if choice.families.get(key) == CATEGORICAL else ()
        for a, (key, own) in enumerate(cells.items())
    )
    used = tuple(a for a, key in enumerate(cells) if key in choice.families)
    columns = Columns(len(cells), names, used, levels=levels)
    values = columns.as_numbers([cells[key] for key in choice.families], "data")
    points = Points(values, names and columns.labels)
    if choice.is_plain:
        return Chosen(points, choice.plain_family)
    typed = Typed(columns, tuple(choice.families.values()), choice.has_open_scales)
    return Chosen(points, None, typed)


def _cells(data: Any) -> dict[Any, Any]:
    """Return the columns by their names, or else by their numbers."""
    given = columns_in(data)
    return dict(zip(column_names(data) or range(len(given)), map(as_cells, given), strict=True))


def _levels(subject: str, cells: Any) -> tuple[Any, ...]:
    if len(levels := find_levels(subject, cells)) > MAX_LEVELS:
        raise InputError(
            f"In {subject} are {len(levels):,} levels, above the limit of {MAX_LEVELS:,}."
        )
    return in_scale_order(levels)
