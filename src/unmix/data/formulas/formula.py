"""Apply the formula that the user typed. It is their own code, and the only code that is run."""

import ast
import difflib
import inspect
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from unmix.advice import spell
from unmix.data.formulas.expressions import NAMED_FUNCTIONS, NotPortableError, Translator
from unmix.data.formulas.levels import level_numbers, plain_levels
from unmix.data.formulas.names import Aliases, from_r, left_side
from unmix.data.formulas.recipe import Factor, Recipe
from unmix.data.formulas.terms import Term
from unmix.data.points import as_points
from unmix.data.scale import evenly_spaced
from unmix.errors import InputError, RowError
from unmix.limits import MAX_DESIGN_CELLS, MAX_LEVELS
from unmix.numerics.arrays import Floats


class Built(NamedTuple):
    values: Floats  # without the intercept's column
    recipe: Recipe
    has_intercept: bool
    terms: tuple[Term, ...]


@dataclass(frozen=True)
class Side:
    """The terms on one side of a formula's tilde."""

    text: str
    terms: Any  # as formulaic holds them, with aliases for the columns
    aliases: Aliases
    context: Mapping[str, Any]  # the caller's variables and functions
    variables: tuple[str, ...]  # the columns that the terms read

    def build(self, frame: Any) -> Built:
        """The columns, and how to build them again. No row may have a gap in the variables."""
        from formulaic import model_matrix

        columns, frame = frame.columns, self.tidy(frame)
        self._check_size(frame)
        with _explained(self.text, self.aliases, columns), np.errstate(all="ignore"):
            hidden = frame.rename(columns=self.aliases.of)
            matrix = model_matrix(self.terms, hidden, context=self.context, na_action="ignore")
            spec, values = matrix.model_spec, _without_intercept(matrix)
        names = [name for term in spec.structure if term.term != "1" for name in term.columns]
        recipe = Recipe(tuple(map(self.aliases.restore, names)), self.variables, None)
        if not (portable := self._portable(recipe, spec, frame, values)):
            portable = replace(recipe, code=self._code(spec))
        return Built(values, portable, len(names) < matrix.shape[1], tuple(self._terms(spec)))

    def term_factors(self) -> dict[str, frozenset[str]]:
        """Each term's factors, by its label."""
        return {self.aliases.restore(str(term)): self._factor_labels(term) for term in self.terms}

    def _factor_labels(self, term: Any) -> frozenset[str]:
        return frozenset(self.aliases.restore(factor.expr) for factor in term.factors)

    def _terms(self, spec: Any) -> Iterator[Term]:
        stop = 0
        for own in (own for own in spec.structure if own.term != "1"):
            term, start, stop = own.term, stop, stop + len(own.columns)
            is_category = all(factor in spec.factor_contrasts for factor in term.factors)
            label = self.aliases.restore(str(term))
            yield Term(label, self._factor_labels(term), tuple(range(start, stop)), is_category)

    def tidy(self, frame: Any) -> Any:
        """The variables, in the types that formulaic expects."""
        import pandas as pd

        plain, coded = self._plain_and_coded()
        columns = {
            name: _tidy_column(frame[name], name in plain, name in coded) for name in self.variables
        }
        return pd.DataFrame(columns, index=frame.index)

    def _portable(self, recipe: Recipe, spec: Any, frame: Any, values: Floats) -> Recipe | None:
        """The recipe with its terms as data, if they then give what formulaic gave."""
        seen = evenly_spaced(len(frame), 200)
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
        tree, label = _parse(factor), self.aliases.restore(factor.expr)
        expression = Translator(frame, self.context, spec.transform_state, self.aliases.names)(tree)
        if (contrasts := spec.factor_contrasts.get(factor)) is None:
            return Factor(label, expression)
        coding = np.asarray(contrasts.get_coding_matrix(scoped.reduced), dtype=float)
        return Factor(label, expression, plain_levels(contrasts.levels), coding)

    def _code(self, spec: Any) -> "_Code":
        categories = []
        for factor, contrasts in spec.factor_contrasts.items():
            match _parse(factor):
                case ast.Name(alias) | ast.Call(ast.Name("C"), [ast.Name(alias), *_]) if (
                    alias in self.aliases.names
                ):
                    expression = "column", self.aliases.names[alias]
                case _:
                    expression = "code", factor.expr
            label = self.aliases.restore(factor.expr)
            categories.append(Factor(label, expression, tuple(contrasts.levels)))
        return _Code(self, spec, tuple(categories))

    def _plain_and_coded(self) -> tuple[set[str], set[str]]:
        """The columns that are terms by themselves, and those that C(...) reads."""
        plain, coded = set[str](), set[str]()
        for factor in _factors(self.terms):
            if _is_lookup(factor):
                plain.update(self.aliases.names_in(factor.expr))
            elif factor.expr.startswith("C("):
                coded.update(self.aliases.names_in(factor.expr))
        return plain, coded

    def _check_size(self, frame: Any) -> None:
        plain, coded = self._plain_and_coded()
        sizes = {
            name: column.nunique()
            for name, column in frame.items()
            if name in coded or (name in plain and column.dtype.kind == "O")
        }
        if sizes and sizes[largest := max(sizes, key=sizes.__getitem__)] > MAX_LEVELS:
            raise InputError(
                f"Column {largest!r} has {sizes[largest]:,} categories, above the limit of "
                f"{MAX_LEVELS:,}. If it identifies the rows, leave it out of the formula."
            )
        width = sum(
            np.prod([sizes.get(name, 1.0) for name in self.aliases.names_in(str(term))])
            for term in self.terms
        )
        if width * len(frame) > MAX_DESIGN_CELLS:
            raise InputError(
                f"The formula makes about {width:,.0f} columns of {len(frame):,} rows, above the "
                f"limit of {MAX_DESIGN_CELLS:,} cells."
            )


@dataclass(frozen=True)
class _Code:
    """Builds a side's columns for new rows by running the user's code, as the fit did."""

    side: Side
    spec: Any
    categories: tuple[Factor, ...]

    def __call__(self, frame: Any) -> Floats:
        import pandas as pd
        from formulaic.transforms import TRANSFORMS
        from formulaic.utils.stateful_transforms import stateful_eval

        # formulaic would take a level that it does not know for the first.
        frame = frame.copy()
        for each in self.categories:
            if each.column and each.levels:
                numbers = level_numbers(f"The term {each.label}", frame[each.column], each.levels)
                levels = pd.Index(each.levels)
                is_text = levels.dtype.kind == "O"
                frame[each.column] = (pd.CategoricalIndex(levels) if is_text else levels)[numbers]
        hidden = self.side.tidy(frame).rename(columns=self.side.aliases.of)
        names = {**TRANSFORMS, **self.side.context, **dict(hidden.items())}
        for each in self.categories:
            if not each.column and each.levels:
                state = self.spec.transform_state
                labels = stateful_eval(each.expression[1], names, None, state, self.spec)
                level_numbers(f"The term {each.label}", np.asarray(labels), each.levels)
        return _without_intercept(self.spec.get_model_matrix(hidden, context=self.side.context))


def read_formula(
    text: str, frame: Any, context: Mapping[str, Any], apart: Collection[str] = ()
) -> tuple[Side | None, Side]:
    """Return the left side, if there is one, and the right.

    A dot stands for the other columns, except those that are `apart`.
    """
    from formulaic import Formula, SimpleFormula

    aliases = Aliases()
    code = from_r(text, has_own_factor=callable(context.get("factor")))
    code = aliases.hide(code, frame.columns.__contains__)
    with _explained(text, aliases):
        response = {name for token in left_side(code) for name in aliases.names_in(token.token)}
        taken = {*response, *apart}
        others = [aliases.of(name) for name in frame.columns if name not in taken]
        whole: Any = Formula.from_spec(code, context={"__formulaic_variables_available__": others})
        left, right = (None, whole) if isinstance(whole, SimpleFormula) else (whole.lhs, whole.rhs)
    if not isinstance(right, SimpleFormula) or not isinstance(left, SimpleFormula | None):
        raise InputError(
            f"The formula {text!r} has several parts. A gate's goes in {spell(gate='~ ...')}."
        )
    plain = {aliases.names.get(each.expr) for each in _factors(right) if _is_lookup(each)}
    if len(response) == 1 and response <= plain:
        raise InputError(f"The formula {text!r} has its response among the predictors.")

    def side(terms: Any) -> Side:
        factors = _factors(terms)
        for factor in filter(_is_lookup, factors):
            if factor.expr not in aliases.names:
                raise _no_such_column(factor.expr, frame.columns)
        variables = dict.fromkeys(name for each in factors for name in aliases.names_in(each.expr))
        return Side(text, terms, aliases, _context_for(factors, context), tuple(variables))

    return None if left is None else side(left), side(right)


def _context_for(factors: list[Any], context: Mapping[str, Any]) -> dict[str, Any]:
    """Return only the variables that the code names, so that a result holds on to no others."""
    from formulaic.transforms import TRANSFORMS

    words = {word for each in factors for word in re.findall(r"\w+", each.expr)}
    # The caller's own `log` function counts, but a logger must not hide formulaic's.
    own = {
        name: value
        for name, value in context.items()
        if name not in TRANSFORMS or inspect.isfunction(value)
    }
    return {name: value for name, value in (NAMED_FUNCTIONS | own).items() if name in words}


def _without_intercept(matrix: Any) -> Floats:
    is_kept = [term.term != "1" for term in matrix.model_spec.structure for _ in term.columns]
    return np.asarray(matrix, dtype=float)[:, np.array(is_kept, dtype=bool)]


def _factors(terms: Any) -> list[Any]:
    return [factor for term in terms for factor in term.factors]


def _is_lookup(factor: Any) -> bool:
    return bool(factor.eval_method.value == "lookup")


def _parse(factor: Any) -> ast.expr:
    return ast.parse(factor.expr, mode="eval").body


def _tidy_column(column: Any, is_plain: bool, is_coded: bool) -> Any:
    import pandas as pd

    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_unused_categories()
    if column.dtype.kind == "O":
        column = column.astype(object).infer_objects()
    if column.dtype.kind == "b":
        return column.astype(bool)
    if is_coded:  # whole numbers stay whole in the levels' names
        return column.astype(np.int64) if column.dtype.kind == "i" else column
    if column.dtype.kind in "iuf":
        return column.astype(float)  # a power of whole numbers would overflow
    if is_plain and column.dtype.kind != "O":
        raise InputError(
            f"Column {column.name!r} holds {column.dtype}. Convert it to numbers, or write C(...) "
            "around it to make each value a category."
        )
    if is_plain and pd.to_numeric(column, errors="coerce").notna().mean() > 0.5:
        # Numbers with a stray word among them would otherwise become so many categories.
        in_place = column.astype(object).reindex(range(column.index.max() + 1)).to_frame()
        try:
            return pd.Series(as_points(in_place).values[:, 0]).loc[column.index]
        except RowError as error:
            advice = " If it holds categories, write C(...) around it."
            raise RowError(error.before, error.row, error.after + advice) from None
    return column


def _no_such_column(name: str, columns: Any) -> InputError:
    close = difflib.get_close_matches(name, columns[:2000], n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"They have {list(columns[:12])}."
    return InputError(
        f"The data have no column {name!r}. {hint} A name with spaces or signs goes in `backticks`."
    )


@contextmanager
def _explained(text: str, aliases: Aliases, columns: Any = ()) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the formula is the user's code, and may raise anything
        unknown = error.__cause__.name if isinstance(error.__cause__, NameError) else None
        if unknown and not re.search(rf"\b{unknown}[(.]", text):  # else a function or a module
            raise _no_such_column(unknown, columns) from error
        cause = aliases.restore(str(error).split("\n")[0])
        if "^" in cause:
            cause += " A power is written with **."
        raise InputError(f"The formula {text!r} cannot be used: {cause}") from error
