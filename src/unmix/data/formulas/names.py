"""Keep column names out of a formula's code, where `1`, `C` or `log(x)` would mean something else.

Each column gets an alias before formulaic reads the formula, and its name back afterwards.
"""

import ast
import re
from collections.abc import Callable, Iterator
from enum import Enum, auto
from itertools import takewhile
from typing import Any

_STRING = r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
_REFERENCE = re.compile(
    rf"""`(?P<backticked>[^`]+)`|\bQ\(\s*(?P<mark>["'])(?P<quoted>.+?)(?P=mark)\s*\)|{_STRING}"""
    r"|(?P<word>[\w.]+)(?P<after>\s*=(?!=)|\()?"
)
_R_SPELLING = re.compile(
    rf"`[^`]+`|{_STRING}|(?P<power>\^(?=[\s(+-]*[\d.]))|(?<![\w.])(?P<factor>(?:as\.)?factor)(?=\()"
)
_LITERAL = re.compile(r"[\d.]+(?:[eE]\d*)?")
_ALIAS = re.compile(r"(?<!\w)_column\d+_(?!\w)")
_NAMESPACES = ("np", "contr")

IsColumn = Callable[[str], object]


class Use(Enum):
    """What a formula does with a column."""

    TERM = auto()  # y ~ column
    CATEGORY = auto()  # C(column)
    COMPARED_WITH_TEXT = auto()  # column == "west"
    COMPUTED = auto()  # in any other code, or as the response


class Aliases:
    """The aliases that have been given out."""

    def __init__(self) -> None:
        self._by_name: dict[str, str] = {}
        self.names: dict[str, str] = {}  # by alias

    def of(self, name: str) -> str:
        alias = self._by_name.setdefault(name, f"_column{len(self._by_name)}_")
        self.names[alias] = name
        return alias

    def hide(self, formula: str, is_column: IsColumn) -> str:
        """Return the formula with an alias wherever it refers to a column."""
        return _REFERENCE.sub(lambda found: self._hide_reference(found, is_column), formula)

    def names_in(self, code: str) -> list[str]:
        return [self.names[alias] for alias in _ALIAS.findall(code) if alias in self.names]

    def restore(self, text: str) -> str:
        """Return a term's label, or a message, with the names back in it."""

        def name(alias: re.Match[str]) -> str:
            own, before = self.names.get(alias[0], alias[0]), text[: alias.start()]
            is_code = not re.fullmatch(r"(.*:)?|.*Q\('", before) or text[alias.end() :][:1] == " "
            return f"`{own}`" if is_code and not own.isidentifier() else own

        return _ALIAS.sub(name, text)

    def _hide_reference(self, reference: re.Match[str], is_column: IsColumn) -> str:
        if (name := reference["backticked"]) and is_column(name):
            return self.of(name)
        if (name := reference["quoted"]) and is_column(name):
            return f"Q('{self.of(name)}')"
        if not (word := reference["word"]) or _LITERAL.fullmatch(word):
            return reference[0]
        # Of Sepal.Length.mean(), the longest beginning that is a column. A keyword is none.
        parts = word.split(".")
        for length in range(len(parts) - bool(reference["after"]), 0, -1):
            name = ".".join(parts[:length])
            if name and is_column(name) and (name == word or name not in _NAMESPACES):
                return self.of(name) + reference[0][len(name) :]
        return reference[0]


def from_r(formula: str, *, has_own_factor: bool = False) -> str:
    """Return the formula with R's x^2 and factor(x) spelt as x**2 and C(x)."""

    def translate(found: re.Match[str]) -> str:
        if found["power"]:
            return "**"
        return "C" if found["factor"] and not has_own_factor else found[0]

    return _R_SPELLING.sub(translate, formula)


def left_side(formula: str) -> list[Any]:
    """Return the tokens before the tilde, of which there are none in a formula with one side."""
    from formulaic.parser.algos import tokenize

    tokens = list(tokenize(formula))
    left = list(takewhile(lambda token: not token.token.startswith("~"), tokens))
    return left if len(left) < len(tokens) else []


def uses_of_columns(formula: str, is_column: IsColumn) -> dict[str, set[Use]]:
    """Return each column that a formula names, as it spells it, with what it does with it."""
    from formulaic.errors import FormulaicError
    from formulaic.parser.algos import tokenize

    aliases = Aliases()
    hidden = aliases.hide(from_r(formula), is_column)
    uses: dict[str, set[Use]] = {name: set() for name in aliases.names.values()}
    try:
        n_left = len(left_side(hidden))
        for place, token in enumerate(tokenize(hidden)):
            if aliases.names_in(token.token):
                tree = ast.parse(token.token.strip(), mode="eval").body
                for alias, use in _uses(tree, Use.COMPUTED if place < n_left else Use.TERM):
                    if alias in aliases.names:
                        uses[aliases.names[alias]].add(use)
    except (FormulaicError, SyntaxError):
        pass  # reading the formula will say what is wrong with it
    return uses


def _uses(node: ast.AST, use: Use) -> Iterator[tuple[str, Use]]:
    match node:
        case ast.Name(alias) | ast.Call(ast.Name("Q"), [ast.Constant(str(alias))]):
            yield alias, use
        case ast.Call(ast.Name("C"), [column, *_]) if not _states_numeric_level(node):
            yield from _uses(column, Use.CATEGORY)
        case ast.Compare(column, _, [ast.Constant(str())]):
            yield from _uses(column, Use.COMPARED_WITH_TEXT)
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _uses(child, Use.COMPUTED)


def _states_numeric_level(call: ast.Call) -> bool:
    """Whether a call such as C(batch, contr.treatment(base=2)) takes the levels for numbers."""
    nodes = (node for argument in (*call.args[1:], *call.keywords) for node in ast.walk(argument))
    return any(
        isinstance(node, ast.Constant) and type(node.value) in (int, float) for node in nodes
    )
