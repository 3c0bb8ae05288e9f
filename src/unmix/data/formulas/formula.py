"""Apply the formula that the user typed. It is their own code, and the only code that is run."""

import difflib
import inspect
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from unmix.data.formulas.expressions import NotPortableError, Translator, names_in, parse
from unmix.data.formulas.recipe import Factor, Recipe
from unmix.data.points import as_points
from unmix.data.scale import glimpse
from unmix.errors import InputError
from unmix.limits import MAX_DESIGN_CELLS, MAX_LEVELS
from unmix.numerics.arrays import Floats


class Built(NamedTuple):
    values: Floats  # without the intercept's column
    recipe: Recipe
    has_intercept: bool


@dataclass(frozen=True)
class Side:
    """The terms on one side of a formula's tilde."""

    text: str
    terms: Any  # as formulaic holds them
    context: Mapping[str, Any]  # the caller's variables and functions
    variables: tuple[str, ...]  # the columns that the terms read

    def build(self, frame: Any) -> Built:
        """The columns, and how to build them again. No row may have a gap in the variables."""
        from formulaic import model_matrix

        columns, frame = frame.columns, self._tidy(frame)
        with _explained(self.text, columns), np.errstate(all="ignore"):
            matrix = model_matrix(self.terms, frame, context=self.context, na_action="ignore")
            spec = matrix.model_spec
            is_constant = [term.term == "1" for term in spec.structure for _ in term.columns]
            values = np.asarray(matrix, dtype=float)[:, ~np.array(is_constant, dtype=bool)]
        names = [name for term in spec.structure if term.term != "1" for name in term.columns]
        recipe = Recipe(tuple(map(str, names)), self.variables, None)
        if not (portable := self._portable(recipe, spec, frame, values)):
            portable = replace(recipe, code=partial(spec.get_model_matrix, context=self.context))
        return Built(values, portable, any(is_constant))

    def _portable(self, recipe: Recipe, spec: Any, frame: Any, values: Floats) -> Recipe | None:
        """The recipe with its terms as data, if they then give what formulaic gave."""
        seen = glimpse(len(frame), 200)
        try:
            terms = tuple(
                (float(part.scale), tuple(self._factor(each, spec, frame) for each in part.factors))
                for term in spec.structure
                for part in term.scoped_terms
                if term.term != "1"
            )
            recipe = replace(recipe, terms=terms)
            rebuilt = recipe.select(frame.iloc[seen])
        except (NotPortableError, InputError):
            return None
        rounding = 1e-9 * np.abs(np.nan_to_num(values[seen])).max(axis=0)
        return recipe if np.allclose(rebuilt, values[seen], 0, rounding, equal_nan=True) else None

    def _factor(self, scoped: Any, spec: Any, frame: Any) -> Factor:
        factor = scoped.factor.factor
        expression: Any = ("column", factor.expr)
        if not _is_lookup(factor):
            tree, aliases = parse(factor.expr)
            expression = Translator(frame, self.context, spec.transform_state, aliases)(tree)
        if (contrasts := spec.factor_contrasts.get(factor)) is None:
            return Factor(factor.expr, expression)
        levels = [
            each.item() if isinstance(each, np.generic) else each for each in contrasts.levels
        ]
        levels = [each if isinstance(each, int | float) else str(each) for each in levels]
        coding = np.asarray(contrasts.get_coding_matrix(scoped.reduced), dtype=float)
        return Factor(factor.expr, expression, tuple(levels), coding)

    def _tidy(self, frame: Any) -> Any:
        """The variables in the types that formulaic expects, if their size is safe."""
        import pandas as pd

        factors = _factors(self.terms)
        plain = {each.expr for each in factors if _is_lookup(each)}
        coded = {name for each in factors if each.expr[:2] == "C(" for name in names_in(each.expr)}
        columns = {
            name: _tidy_column(frame[name], name in plain, name in coded) for name in self.variables
        }
        sizes = {
            name: column.nunique()
            for name, column in columns.items()
            if name in coded or (name in plain and column.dtype.kind == "O")
        }
        if sizes and sizes[largest := max(sizes, key=sizes.__getitem__)] > MAX_LEVELS:
            raise InputError(
                f"Column {largest!r} has {sizes[largest]:,} categories, above the limit of "
                f"{MAX_LEVELS:,}. If it identifies the rows, leave it out of the formula."
            )
        width = sum(
            np.prod([sizes.get(name, 1.0) for each in term.factors for name in _names(each)])
            for term in self.terms
        )
        if width * len(frame) > MAX_DESIGN_CELLS:
            raise InputError(
                f"The formula makes about {width:,.0f} columns of {len(frame):,} rows, above the "
                f"limit of {MAX_DESIGN_CELLS:,} cells."
            )
        return pd.DataFrame(columns, index=frame.index)


def read_formula(text: str, frame: Any, context: Mapping[str, Any]) -> tuple[Side | None, Side]:
    """Return the left side, if there is one, and the right. A dot stands for the other columns."""
    from formulaic import Formula, SimpleFormula
    from formulaic.transforms import TRANSFORMS

    with _explained(text):
        available = {"__formulaic_variables_available__": list(frame.columns)}
        whole: Any = Formula.from_spec(text, context=available)
        left, right = (None, whole) if isinstance(whole, SimpleFormula) else (whole.lhs, whole.rhs)
    if not isinstance(right, SimpleFormula) or not isinstance(left, SimpleFormula | None):
        raise InputError(f"The formula {text!r} has several parts. Give a gate's as gate='~ ...'.")

    def side(terms: Any) -> Side:
        with _explained(text):
            names = dict.fromkeys(name for each in _factors(terms) for name in _names(each))
        for factor in filter(_is_lookup, _factors(terms)):
            if factor.expr not in frame:
                raise _no_such_column(factor.expr, frame.columns)
        # Only what is named is kept, so that the result holds on to nothing else of the caller's.
        code = " ".join(each.expr for each in _factors(terms) if not _is_lookup(each))
        # The caller's own `log` function counts, but a logger must not hide formulaic's.
        hiding = {name for name in TRANSFORMS if not inspect.isfunction(context.get(name))}
        words = set(re.findall(r"\w+", code))
        known = {
            name: value
            for name, value in context.items()
            if name in words and name not in frame and name not in hiding
        }
        return Side(text, terms, known, tuple(name for name in names if name in frame))

    return None if left is None else side(left), side(right)


def _factors(terms: Any) -> list[Any]:
    return [factor for term in terms for factor in term.factors]


def _is_lookup(factor: Any) -> bool:
    return bool(factor.eval_method.value == "lookup")


def _names(factor: Any) -> list[str]:
    return [factor.expr] if _is_lookup(factor) else names_in(factor.expr)


def _tidy_column(column: Any, is_plain: bool, is_coded: bool) -> Any:
    import pandas as pd

    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_unused_categories()
    if column.dtype.kind == "O":
        column = column.astype(object).infer_objects()
    if column.dtype.kind == "b":
        return column.astype(bool)
    if is_coded:
        return column
    if column.dtype.kind in "iuf":
        return column.astype(float)  # a power of whole numbers would overflow
    if is_plain and column.dtype.kind != "O":
        raise InputError(f"Column {column.name!r} holds {column.dtype}. Convert it to numbers.")
    if is_plain and pd.to_numeric(column, errors="coerce").notna().mean() > 0.5:
        # Numbers with a stray word among them would otherwise become so many categories.
        in_place = column.astype(object).reindex(range(column.index.max() + 1)).to_frame()
        try:
            return pd.Series(as_points(in_place).values[:, 0]).loc[column.index]
        except InputError as error:
            raise InputError(f"{error} If it holds categories, write C(...) around it.") from None
    return column


def _no_such_column(name: str, columns: Any) -> InputError:
    close = difflib.get_close_matches(name, columns[:2000], n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"They have {list(columns[:12])}."
    return InputError(
        f"The data have no column {name!r}. {hint} A name with spaces or signs goes in `backticks`."
    )


@contextmanager
def _explained(text: str, columns: Any = ()) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the formula is the user's code, and may raise anything
        unknown = error.__cause__.name if isinstance(error.__cause__, NameError) else None
        if unknown and not re.search(rf"\b{unknown}[(.]", text):  # else a function or a module
            raise _no_such_column(unknown, columns) from error
        cause = str(error).split("\n")[0]
        raise InputError(f"The formula {text!r} cannot be used: {cause}") from error
