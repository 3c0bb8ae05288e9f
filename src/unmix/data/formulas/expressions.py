"""Arithmetic on columns, held as data so that a saved model holds no code.

An expression is a nested tuple: ``("column", name)``, ``("constant", value)``,
``("apply", function, arguments)`` or ``("transform", name, arguments, keywords, state)``.
Computing one looks names up in the two tables below, and can reach nothing else.
"""

import ast
import copy
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

Expression = tuple[Any, ...]

_OPERATORS = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "mod",
    ast.Pow: "power",
    ast.USub: "negative",
    ast.UAdd: "positive",
    ast.Invert: "logical_not",
    ast.BitAnd: "logical_and",
    ast.BitOr: "logical_or",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
}
_NAMED = (
    "abs arccos arcsin arcsinh arctan cbrt ceil clip cos cosh exp exp2 expm1 floor log log10 "
    "log1p log2 maximum minimum reciprocal round sign sin sinh sqrt square tan tanh where"
)
NAMED_FUNCTIONS = {name: getattr(np, name) for name in _NAMED.split()}
FUNCTIONS = NAMED_FUNCTIONS | {name: getattr(np, name) for name in _OPERATORS.values()}
TRANSFORMS = ("bs", "cc", "center", "cr", "cs", "poly", "scale", "standardize")  # formulaic's
_SUMMARIES = ("max", "mean", "median", "min", "std", "var")


class NotPortableError(Exception):
    """Some code in a formula has no expression."""


def compute(expression: Expression, frame: Any) -> Any:
    """Work an expression out on the columns of a data frame."""
    from formulaic.transforms import TRANSFORMS as PROVIDED

    match expression:
        case ("column", str(name)):
            values = frame[name].to_numpy()
            return values.astype(float) if values.dtype.kind in "iuf" else values
        case ("constant", value):
            return value
        case ("apply", str(name), tuple(arguments)) if name in FUNCTIONS:
            return FUNCTIONS[name](*(compute(each, frame) for each in arguments))
        case ("transform", str(name), tuple(arguments), dict(options), state) if name in TRANSFORMS:
            keywords = {key: compute(each, frame) for key, each in options.items()}
            values = (compute(each, frame) for each in arguments)
            result = PROVIDED[name](*values, **keywords, _state=copy.deepcopy(state))
            return np.column_stack(list(result.values())) if isinstance(result, dict) else result
    raise ValueError(f"unmix knows no operation like {str(expression)[:60]}")


@dataclass(frozen=True)
class Translator:
    """Turns the code of a factor into an expression, freezing what was learned from the data."""

    frame: Any
    context: Mapping[str, Any]
    states: Mapping[str, Any]  # of formulaic's transforms, by their code
    columns: Mapping[str, str]  # by the aliases that the code has for them

    def __call__(self, node: ast.expr) -> Expression:
        match node:
            case ast.Name(name) if name in self.columns:
                return "column", self.columns[name]
            case ast.Name(name) if name in self.context:
                return "constant", _constant(self.context[name])
            case ast.Constant(value):
                return "constant", _constant(value)
            case ast.Attribute(ast.Name("np"), "pi" | "e" as name):
                return "constant", getattr(np, name)
            case ast.List(items) | ast.Tuple(items):
                return "constant", _constant([compute(self(item), self.frame) for item in items])
            case ast.UnaryOp(symbol, operand) if type(symbol) in _OPERATORS:
                return "apply", _OPERATORS[type(symbol)], (self(operand),)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                if type(op) in _OPERATORS:
                    return "apply", _OPERATORS[type(op)], (self(left), self(right))
            case ast.Call():
                return self._call(node)
        raise NotPortableError

    def _call(self, node: ast.Call) -> Expression:
        name, arguments = ast.unparse(node.func).removeprefix("np."), node.args
        if name in ("I", "C") and arguments:  # a category's levels and coding are kept apart
            return self(arguments[0])
        if name in TRANSFORMS and ast.unparse(node) in self.states:
            keywords = {str(each.arg): self(each.value) for each in node.keywords}
            state = self.states[ast.unparse(node)]
            return "transform", name, tuple(map(self, arguments)), keywords, state
        match node.func, arguments, node.keywords:
            case ast.Name("Q"), [ast.Constant(str(alias))], []:
                return "column", self.columns[alias]
            case _, _, [] if name in FUNCTIONS:
                return "apply", name, tuple(map(self, arguments))
            case _, [values], [] if name in _SUMMARIES:
                return "constant", float(getattr(np, name)(compute(self(values), self.frame)))
            case ast.Attribute(ast.Name() as column, summary), [], [] if summary in _SUMMARIES:
                if (source := self(column))[0] == "column":
                    return "constant", float(getattr(self.frame[source[1]], summary)())
        raise NotPortableError


def _constant(value: Any) -> Any:
    if value is None or isinstance(value, str | Real):
        return value
    if isinstance(value, list | tuple | np.ndarray) and all(isinstance(v, Real) for v in value):
        return list(value)
    raise NotPortableError
