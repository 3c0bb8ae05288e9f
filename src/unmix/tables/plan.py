"""Decide which columns of a table `unmix.fit` gets: measurements, categories, a gate, labels."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from unmix.advice import spell
from unmix.data.kinds import (
    CATEGORICAL,
    GAUSSIAN,
    UNDECIDED,
    Choice,
    choose_families,
    is_by_column,
    kind_of,
)
from unmix.data.membership import gate_formula
from unmix.data.specification import Specification
from unmix.tables.columns import (
    choose_columns,
    choosing_remedy,
    named_columns,
    naming_remedy,
    refuse_summaries_beside,
    unit_notes,
    why_unsuited,
)
from unmix.tables.table import Table
from unmix.tables.variables import frame_for_formulas, frame_for_variables, refuse_misspelt_category


@dataclass(frozen=True)
class ReadingPlan:
    """How any block of a file becomes the frame that is fitted."""

    choice: Choice
    notes: Sequence[str]
    family: Any = None  # as it was asked for, by the table's own names
    text_columns: frozenset[str] = frozenset()
    gate: str | None = None  # a formula
    gate_variables: tuple[str, ...] = ()
    labels: str | None = None

    @property
    def is_plain(self) -> bool:
        """Whether it is measurements, and nothing else."""
        return self.choice.is_plain and not (self.gate or self.labels or self.text_columns)

    @property
    def variables(self) -> list[str]:
        return [*self.choice.families, *self.gate_variables, *filter(None, [self.labels])]

    def frame(self, table: Table, variables: Sequence[str] | None = None) -> pd.DataFrame:
        names = self.variables if variables is None else variables
        return frame_for_variables(table, names, self.gate or "", self.text_columns)


def plan_reading(
    table: Table,
    named: Sequence[str],
    weights: str | None,
    family: Any = None,
    gate: Any = None,
    labels: str | None = None,
    *,
    numbers_are_gaussian: bool = False,
    needs_measurements: bool = False,
    taken: Collection[str] = (),
    is_first_block: bool = False,
) -> ReadingPlan:
    """Return how to read the columns, chosen by the rule of `unmix.data.kinds`.

    Those in `taken` have another part to play. A first block cannot show that text is constant.
    """
    variables: tuple[str, ...] = ()
    labels, text = table.find_optional(labels), set[str]()
    if gate is not None:
        gate = gate_formula(gate, [*table.columns])
        frame = frame_for_formulas(table, gate, [*taken, weights, labels])[0]
        variables = Specification(None, {}, gate).sides(frame)["gate"].variables
        text = {name for name in variables if frame[name].dtype == "category"}
    others = [*taken, weights, labels, *map(table.find, variables)]
    if isinstance(family, Mapping):
        family = {table.find(str(column)): name for column, name in family.items()}
    n_rows = table.frequencies(weights).sum() if weights else len(table.frame)
    choice = None
    if is_by_column(family) or not (family or needs_measurements):
        choice = _choice(table, named, others, family, n_rows, numbers_are_gaussian, is_first_block)
    if choice is None:
        columns, notes = choose_columns(table, named, others)
        choice = Choice(dict.fromkeys(columns, GAUSSIAN), {})
    else:
        notes = [choice.note(choosing_remedy())] * (choice.is_mixed or not named)
        notes += unit_notes(table, [*choice.families])
    text |= {
        name
        for name in choice.families
        if choice.families[name] == CATEGORICAL and _is_text(table, name)
    }
    if labels and _is_text(table, labels):
        text.add(labels)
    return ReadingPlan(choice, notes, family, frozenset(text), gate, variables, labels)


def _choice(
    table: Table,
    named: Sequence[str],
    taken: Collection[str | None],
    family: Any,
    n_rows: float,
    numbers_are_gaussian: bool,
    is_first_block: bool,
) -> Choice | None:
    """Return the choice, or None if only measurements can be fitted."""
    columns = named_columns(table, named, taken) or [a for a in table.columns if a not in taken]
    stated = set(family) if isinstance(family, Mapping) else set()
    kinds, cells = {}, {}
    for name in columns:
        reason = None if named or name in stated else why_unsuited(table, name)
        if reason in ("identifiers", "row numbers", "dates", "empty"):
            kinds[name] = reason
            continue
        if _is_text(table, name):
            cells[name] = table.labels(name)
        elif table.measurements(name).sides is not None and family is None:
            return None  # a censored column is fitted alone
        else:
            cells[name] = table.numbers(name, finite=False)
        kind = kind_of(None, cells[name], n_rows)
        kinds[name] = "categories" if is_first_block and kind in UNDECIDED else kind
    choice = choose_families(kinds, cells, family, n_rows)
    has_text = any(_is_text(table, name) for name in choice.families)
    is_lone = [*choice.families.values()] in ([], [CATEGORICAL])
    is_incomplete = named and choice.left_out
    if family is None and (is_lone or is_incomplete or (numbers_are_gaussian and not has_text)):
        return None
    choice.check(table.name, naming_remedy())
    for name in choice.families if family != CATEGORICAL else ():
        if name not in stated and _is_text(table, name):
            refuse_misspelt_category(
                table, name, cells[name], f"pass {spell(family={name: CATEGORICAL})}"
            )
    numeric = [name for name in choice.families if not (named or _is_text(table, name))]
    refuse_summaries_beside(table, numeric, choosing_remedy())
    return choice


def _is_text(table: Table, column: str) -> bool:
    return column in table.label_columns or not table.is_numeric(column)
