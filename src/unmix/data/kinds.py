"""The one rule for which columns of a table are fitted, and as what. Files follow it too."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from unmix.advice import quoted
from unmix.data.levels import distinct_numbers
from unmix.data.scale import evenly_spaced
from unmix.errors import InputError
from unmix.numerics.arrays import Floats

CATEGORICAL, GAUSSIAN, COUNT_FAMILY = "categorical", "gaussian", "negative-binomial"

# What a column can be used as. Any other kind is the reason why it is left out.
MEASUREMENTS, CODES, CATEGORIES = USABLE = ("measurements", "codes", "categories")
UNDECIDED = ("one value", "empty")  # reasons that further rows could overturn

MOST_CODES = 7  # whole numbers with so few values are answers or labels, as on a Likert scale
LEAST_ITEMS = 3  # with fewer, no latent classes are identified
_MOST_LONE_CODES = 5  # a column with more is taken for an item only among others like it
_MOST_CATEGORIES, _ROWS_A_LEVEL = 100, 5
_NEARLY_ALL = 0.9
_MANY_REPEATS = 10  # expected by chance, of which measurements would show at least one
_FIRST_VALUES = 1000  # they settle most columns, without a pass over the rest
_IDENTIFIER = re.compile(
    r"(?i:(.*[\s_.-])?(id|uuid|barcode)|index|idx|row|row_?names?|no\.|nr\.?|#|unnamed: 0)"
    r"|.*[a-z](ID|Id)"
)
_DATE = re.compile(r"\d{4}-\d\d-\d\d\b.*|\d\d?([/.])\d\d?\1\d{2,4}\b.*")


class Choice(NamedTuple):
    families: dict[Any, str]  # of the columns to fit, in order
    left_out: dict[Any, str]  # the others, each with its reason
    stated: frozenset[str] = frozenset()  # the families that the user named

    @property
    def is_plain(self) -> bool:
        """Whether one family of measurements takes all the columns."""
        families = [*self.families.values()]
        return not self.is_mixed or (len(families) == 1 and families != [CATEGORICAL])

    @property
    def plain_family(self) -> str | None:
        """That family's name, unless it is left open."""
        return next(iter(self.families.values())) if self.stated else None

    @property
    def is_mixed(self) -> bool:
        """Whether the columns are more than Gaussian measurements."""
        return any(family != GAUSSIAN for family in self.families.values())

    @property
    def has_open_scales(self) -> bool:
        """Whether there are measurements, and the user named the scale of none."""
        return GAUSSIAN in self.families.values() and not self.stated & {GAUSSIAN, "lognormal"}

    def check(self, table: str, remedy: str) -> None:
        """Raise InputError if there is nothing to find groups in."""
        families = [*self.families.values()]
        if not families or (families == [CATEGORICAL] and not self.stated):
            lone = dict.fromkeys(self.families, "text, in which one column shows no classes")
            reasons = self._replace(left_out=self.left_out | lone).reasons() or "none is left"
            raise InputError(
                f"{table} has no column of measurements: {reasons}. {remedy} to use it anyway."
            )

    def reasons(self) -> str:
        """Return the columns that are left out, by reason."""
        return "; ".join(f"{quoted(names)} ({why})" for why, names in _by_value(self.left_out))

    def note(self, remedy: str) -> str:
        """Return a sentence on what is used, and another on what is not."""
        used = quoted(self.families)
        if self.is_mixed:
            used = "; ".join(
                f"{quoted(own)} as {MEASUREMENTS if name == GAUSSIAN else name}"
                for name, own in _by_value(self.families)
            )
        return f"Using {used}." + f" Left out: {self.reasons()}. {remedy}." * bool(self.left_out)


def is_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(name))


def kind_of(name: str | None, cells: Any, n_rows: float) -> str:
    """Return what a column holds. `cells` are floats, or else a pandas series.

    `n_rows` is the total weight, for a table of frequencies.
    """
    if name and is_identifier(name):
        return "identifiers"
    if isinstance(cells, np.ndarray):
        return _kind_of_numbers(cells, n_rows, is_named=bool(name))
    if cells.dtype.kind in "mM":
        return "dates"
    first = cells.iloc[evenly_spaced(len(cells), _FIRST_VALUES)].dropna().astype(str)
    if len(first) and _DATE.fullmatch(first.iloc[0]):
        return "dates"
    if cells.dtype != "category" and _spell_measurements(first):
        return MEASUREMENTS  # with some cells spoilt, which whoever reads them will name
    return _kind_of_categories(cells, n_rows, "free text")


def _kind_of_categories(cells: Any, n_rows: float, otherwise: str) -> str:
    """Return CATEGORIES if the values recur enough to be levels, or else why not."""
    import pandas as pd

    try:
        count = pd.Series(cells).nunique()
    except TypeError:  # lists, or other objects that cannot be compared
        return otherwise
    if count < 2:
        return "one value" if count else "empty"
    n_rows *= pd.notna(cells).mean()
    most = max(min(n_rows / _ROWS_A_LEVEL, _MOST_CATEGORIES), min(n_rows / 2, MOST_CODES))
    return CATEGORIES if count <= most else otherwise


def is_by_column(family: Any) -> bool:
    """Return whether `family` is more than the name of one family of measurements."""
    return isinstance(family, Mapping | Choice) or family == CATEGORICAL


def choose_families(
    kinds: Mapping[Any, str], cells: Mapping[Any, Any], family: Any, n_rows: float
) -> Choice:
    """Return the family of each usable column. `family` is None, "categorical" or a dict."""
    if family == CATEGORICAL:
        n_rows = max(n_rows, 2 * MOST_CODES)  # however short the table, a few values are levels
        kinds = {
            name: _kind_of_categories(cells[name], n_rows, "too many values")
            if kind == MEASUREMENTS
            else kind
            for name, kind in kinds.items()
        }
        family = {name: CATEGORICAL for name, kind in kinds.items() if kind in USABLE}
    stated = _stated(family or {}, [*kinds])
    usable = [name for name, kind in kinds.items() if kind in USABLE or name in stated]
    left_out = {name: kind for name, kind in kinds.items() if name not in usable}
    unstated = [name for name in usable if name not in stated]
    codes = [cells[name] for name in unstated if kinds[name] == CODES]
    has_classes = (
        any(own != GAUSSIAN for own in stated.values())
        or any(kinds[name] == CATEGORIES for name in unstated)
        or _are_items(codes, len(usable))
    )

    def usual(name: Any) -> str:
        if has_classes and kinds[name] != MEASUREMENTS:
            return CATEGORICAL
        return COUNT_FAMILY if has_classes and _are_counts(cells[name]) else GAUSSIAN

    families = {name: stated.get(name) or usual(name) for name in usable}
    return Choice(families, left_out, frozenset(stated.values()))


def _stated(family: Mapping[Any, Any], keys: list[Any]) -> dict[Any, str]:
    """Return the families by the table's own names or numbers for its columns."""
    stated = {}
    for column, name in family.items():
        is_place = isinstance(column, int | np.integer) and 0 <= column < len(keys)
        if column not in keys and not is_place:
            raise InputError(f"family names {column!r}, but the columns are {quoted(keys)}.")
        if not isinstance(name, str):
            raise InputError(f"The family of column {column!r} must be a name, not {name!r}.")
        stated[column if column in keys else keys[column]] = name.lower()
    return stated


def _by_value(named: Mapping[Any, str]) -> list[tuple[str, list[Any]]]:
    values = dict.fromkeys(named.values())
    return [(value, [name for name in named if named[name] == value]) for value in values]


def _kind_of_numbers(values: Floats, n_rows: float, is_named: bool) -> str:
    first = _known(values[:_FIRST_VALUES])
    if (first != np.rint(first)).any():
        return MEASUREMENTS
    count, few = len(np.unique(first)), min(MOST_CODES, n_rows // _ROWS_A_LEVEL)
    may_count_rows = is_named and count == len(first)
    if count > few and not may_count_rows:
        return MEASUREMENTS
    distinct = distinct_numbers(values)
    if not len(distinct) or (distinct != np.rint(distinct)).any():
        return MEASUREMENTS
    is_long = len(distinct) >= max(n_rows / 2, _ROWS_A_LEVEL)
    if may_count_rows and is_long and _count_rows(values, distinct):
        return "row numbers"
    return CODES if 1 < len(distinct) <= few else MEASUREMENTS


def _known(values: Floats) -> Floats:
    is_known = np.isfinite(values)
    return values if is_known.all() else values[is_known]


def _count_rows(values: Floats, distinct: Floats) -> bool:
    """Return whether whole numbers never repeat, though consecutive or too dense for chance."""
    count, span = len(distinct), np.ptp(distinct) + 1
    is_dense = span == count or count**2 / (2 * span) > _MANY_REPEATS
    return bool(is_dense and count == len(_known(values)))


def _spell_measurements(cells: Any) -> bool:
    """Return whether most of these texts are numbers, and not just a few whole ones."""
    import pandas as pd

    counts = cells.value_counts()
    numbers = pd.to_numeric(counts.index.to_numpy(object), errors="coerce").astype(float)
    is_number = np.isfinite(numbers)
    are_codes = is_number.sum() <= MOST_CODES and not (numbers[is_number] % 1).any()
    return bool(2 * counts[is_number].sum() >= len(cells) and not are_codes)


def _are_items(codes: list[Floats], n_columns: int) -> bool:
    """Return whether these columns of a few whole numbers make a table one of latent classes.

    Among many measurements, some are nearly always zero, as the edge of an image is.
    """
    if len(codes) == n_columns < LEAST_ITEMS:
        return False
    if len(codes) >= max(LEAST_ITEMS, n_columns / 2):
        return True
    seen = (_known(own[evenly_spaced(len(own))]) for own in codes)
    counts = [np.unique(own, return_counts=True)[1] for own in seen]
    sizes = [len(own) for own in counts if own.max(initial=0) < _NEARLY_ALL * own.sum()]
    return len(sizes) >= LEAST_ITEMS or min(sizes, default=MOST_CODES) <= _MOST_LONE_CODES


def _are_counts(cells: Any) -> bool:
    """Return whether whole numbers crowd against zero and thin out above, as no Gaussian's do."""
    if not isinstance(cells, np.ndarray) or not len(values := _known(cells)):
        return False
    if values.min() != 0 or (values != np.rint(values)).any():
        return False
    is_open_above = np.mean(values == values.max()) < 0.02
    return bool(
        is_open_above and np.mean(values <= 2) >= 0.1 and values.var() >= 0.8 * values.mean()
    )
