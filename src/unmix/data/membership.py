"""What is known of rows' groups beside their values: covariates of a gate, and labels."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from unmix.advice import argument_name, spell
from unmix.data.account import Account
from unmix.data.arguments import check_component_counts, check_count
from unmix.data.columns import Columns
from unmix.data.design import labels as names_of
from unmix.data.design import select_covariates, variables
from unmix.data.formulas.recipe import Recipe, as_frame
from unmix.data.levels import Level, encode, find_levels
from unmix.data.points import column_names
from unmix.data.regression import read_gate
from unmix.errors import InputError
from unmix.limits import MAX_COLUMNS, MAX_COMPONENTS
from unmix.numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class Membership:
    """How a fit reads its gate's covariates, and what its labels are called."""

    gate: Columns | Recipe | None = None
    labels: tuple[Level, ...] = ()

    @property
    def gate_names(self) -> tuple[str, ...]:
        return names_of(self.gate, "z")

    @property
    def gate_variables(self) -> tuple[str, ...]:
        """The columns that the gate reads, if they have names."""
        return () if self.gate is None else variables(self.gate)

    def covariates(self, data: Any, gate: Any, n_rows: int) -> Floats | None:
        return select_covariates(self.gate, data, gate, n_rows)

    def label_numbers(self, labels: Any) -> Ints:
        """Return each row's place among the labels, or -1 if it has none."""
        return np.nan_to_num(encode("labels", labels, self.labels), nan=-1).astype(np.int64)

    def counts_and_owners(self, n_components: Any) -> tuple[list[int] | None, tuple[int, ...]]:
        """Return the numbers of components to try, and the label that owns each leading one."""
        name, least = argument_name("n_components"), len(self.labels)
        if not isinstance(n_components, Mapping):
            counts = check_component_counts(n_components)
            if counts and counts[0] < least:
                raise InputError(f"There are {least} labels, so {name} cannot be {counts[0]}.")
            return counts or ([least] if least else None), tuple(range(least))
        if not self.labels:
            raise InputError(f"{name} can be a dict only by the names in {spell(labels=...)}.")
        if unknown := [label for label in n_components if label not in self.labels]:
            raise InputError(f"{name} names {unknown[0]!r}, which is not among the labels.")
        each = [check_count(name, n_components.get(label, 1)) for label in self.labels]
        total = check_count(name, sum(each), most=MAX_COMPONENTS)
        return [total], tuple(np.repeat(np.arange(least), each).tolist())

    def group_names(self, owners: Sequence[int]) -> tuple[Level, ...]:
        """Return each component's label. Further groups get the next numbers, or "new 1" and on."""
        labels: Any = self.labels
        further = (max(labels) + n if are_numbers(labels) else f"new {n}" for n in count(1))
        return tuple(labels[owner] if owner >= 0 else next(further) for owner in owners)


def name_groups(components: Ints, names: Sequence[Level]) -> Any:
    """Return the components' names. No component, -1, stays so among numbers and is else None."""
    if are_numbers(names):
        return np.array([*names, -1])[components]
    if components.min(initial=0) >= 0 and all(isinstance(name, bool) for name in names):
        return np.array(names)[components]
    return np.array([*names, None], dtype=object)[components]


def are_numbers(labels: Sequence[Level]) -> bool:
    return not any(isinstance(label, str | bool) for label in labels)


class Known(NamedTuple):
    """The arguments of a fit, with the columns that they name taken out of the data."""

    data: Any
    sample_weight: Any
    membership: Membership
    covariates: Floats | None = None
    labels: Ints | None = None

    def added_to(self, account: Account) -> Account:
        """Return the account with covariates and labels, less the rows that lack a covariate."""
        arrays: Any = {}
        for name, field in (("gate", "covariates"), ("labels", "labels")):
            if (array := getattr(self, field)) is None:
                continue
            if account.data.bins is not None:
                raise InputError(f"Bins have no rows, so take no {spell(**{name: ...})}.")
            if len(array) != (n_rows := account.n_given):
                raise InputError(f"{name} has {len(array):,} rows, but data has {n_rows:,}.")
            arrays[field] = array if account.data.numbers is None else array[account.data.numbers]
        if not arrays:
            return account
        account = replace(account, data=replace(account.data, **arrays))
        if account.data.are_missing().all():
            raise InputError("Every row lacks its values, or a covariate of the gate.")
        return account if self.covariates is None else account.without_missing()


def read_known(
    data: Any, sample_weight: Any, gate: Any, labels: Any, context: Mapping[str, Any]
) -> Known:
    """Return what `unmix.fit` was told of each row. Any of the three may name columns of data."""
    sample_weight = _column(data, "sample_weight", sample_weight)
    labels = _column(data, "labels", labels)
    taken = [name for own in (sample_weight, labels) for name in column_names(own) or ()]
    known = Known(data, sample_weight, Membership())
    if labels is not None:
        cells = _aligned("labels", labels, data)
        membership = Membership(labels=_label_names(cells))
        known = known._replace(membership=membership, labels=membership.label_numbers(cells))
    if gate is not None:
        covariates, reader = read_gate(*_gate_source(data, _aligned("gate", gate, data)), context)
        if covariates.shape[1] > MAX_COLUMNS or not covariates.shape[1]:
            raise InputError(f"The gate must have from 1 to {MAX_COLUMNS:,} covariates.")
        membership = replace(known.membership, gate=reader)
        known = known._replace(membership=membership, covariates=covariates)
        taken += membership.gate_variables
    return known._replace(data=_without(data, taken))


def _column(data: Any, argument: str, given: Any) -> Any:
    """Return the column of the data that an argument names, or else the argument."""
    if not isinstance(given, str):
        return given
    if given not in getattr(data, "columns", ()):
        raise InputError(f"{argument} is {given!r}, but data has no such column.")
    return data[given]


def _aligned(argument: str, given: Any, data: Any) -> Any:
    are_indexed = hasattr(given, "iloc") and hasattr(data, "iloc")
    if are_indexed and not given.index.equals(data.index) and given.index.isin(data.index).all():
        raise InputError(
            f"{argument} and data do not label the same rows in the same order. Align them with "
            "reindex, or pass arrays to match rows by position."
        )
    return given


def _label_names(cells: Any) -> tuple[Level, ...]:
    if np.ndim(cells) != 1:
        raise InputError("labels must be one column, with None or NaN where a group is unknown.")
    names = find_levels("labels", cells)
    if not 0 < len(names) <= MAX_COMPONENTS:
        raise InputError(f"labels must name from 1 to {MAX_COMPONENTS} groups, not {len(names):,}.")
    return names


def names_columns(argument: Any) -> bool:
    """Return whether an argument is a formula or names, and not the values themselves."""
    names = argument if isinstance(argument, list | tuple) else [argument]
    return len(names) > 0 and all(isinstance(name, str) for name in names)


def gate_formula(gate: str | Sequence[str], columns: Collection[Any]) -> str:
    """Return a gate as a formula, if it is the name of a column or a list of such."""
    if isinstance(gate, str) and gate not in columns:
        return gate
    return "~ " + " + ".join(f"`{name}`" for name in ([gate] if isinstance(gate, str) else gate))


def _gate_source(data: Any, gate: Any) -> tuple[Any, Any]:
    """Return a gate as an array, or as a formula with the frame that it reads."""
    if names_columns(gate):
        return gate_formula(gate, getattr(data, "columns", ())), as_frame(data)
    if column_names(gate):
        frame = as_frame(gate if hasattr(gate, "columns") else {gate.name: gate})
        if any(kind.kind not in "fiub" for kind in frame.dtypes):
            return "~ .", frame
    return gate, None


def _without(data: Any, names: Sequence[str]) -> Any:
    own = list(getattr(data, "columns", ()))
    rest = [name for name in own if name not in names]
    if own and not rest:
        raise InputError("No column is left to fit, beside the weights, the gate and the labels.")
    return data[rest] if len(rest) < len(own) else data
