"""What a call of `unmix.regress` says about its columns, beside the data themselves."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from unmix.advice import spell
from unmix.data.formulas.formula import Side, read_formula
from unmix.data.formulas.terms import Term, columns_of_option, right_side, split_subjects
from unmix.errors import InputError
from unmix.numerics.arrays import Ints

INTERCEPT = -1  # among the columns that have random effects


def renumbered(chosen: tuple[int, ...], columns: Ints) -> tuple[int, ...]:
    """Return those of the chosen columns that are kept, by their places among these."""
    places = {INTERCEPT: INTERCEPT} | {own: place for place, own in enumerate(columns.tolist())}
    return tuple(places[column] for column in chosen if column in places)


@dataclass(frozen=True)
class Specification:
    """Each is as the user gave it: text that refers to a data frame, values, or None."""

    formula: str | None
    context: Mapping[str, Any]  # for the code in formulas
    gate: Any = None
    offset: Any = None
    trials: Any = None
    subjects: Any = None
    shared: Any = None
    random: Any = None

    def __post_init__(self) -> None:
        if self.subjects is not None and self.formula and split_subjects(self.formula)[1]:
            raise InputError("The formula names the subjects already, so takes no subjects=.")
        if self.random is not None and not self.has_subjects:
            raise InputError(
                f"{spell(random=...)} lets terms vary by subject, so needs subjects: end the "
                "formula with their column, as in 'y ~ x | id'."
            )

    @property
    def beside(self) -> dict[str, Any]:
        """The gate, the offset and the trials, of those that differ by row."""
        given = {"gate": self.gate, "offset": self.offset, "trials": self.trials}
        if self.common_trials is not None:
            del given["trials"]
        return {name: own for name, own in given.items() if own is not None}

    @property
    def common_trials(self) -> int | None:
        return int(self.trials) if isinstance(self.trials, Integral) else None

    @property
    def subject_column(self) -> str | None:
        if isinstance(self.subjects, str):
            return self.subjects
        return self.formula and split_subjects(self.formula)[1]

    @property
    def has_subjects(self) -> bool:
        return self.subjects is not None or self.subject_column is not None

    @property
    def text(self) -> str:
        """One formula that names every column, and uses each as the call does."""
        pieces = [self._with_shared_terms(), self.gate if isinstance(self.gate, str) else ""]
        for own in (self.offset, self.trials):
            if isinstance(own, str):  # code, or a name that may need backticks
                pieces.append(f"+ I({own})" if "(" in own or "`" in own else f"+ I(`{own}`)")
        return " ".join([*pieces, f"+ C(`{self.subject_column}`)" if self.subject_column else ""])

    def sides(self, frame: Any) -> dict[str, Side]:
        """Return the parts that are built from a data frame, by the names of their arguments."""
        sides = {
            name: self._column(own, frame)
            for name, own in self.beside.items()
            if name != "gate" and isinstance(own, str)
        }
        apart = [name for side in sides.values() for name in side.variables]
        if (column := self.subject_column) is not None:
            if column not in frame:
                raise InputError(
                    f"After | comes the one column that names the subjects, and the data have no "
                    f"column {column!r}. A gate's terms go in {spell(gate='~ ...')}."
                )
            apart.append(column)
        if self.formula is not None:
            left, sides["X"] = read_formula(self._with_shared_terms(), frame, self.context, apart)
            if left is None:
                raise InputError(
                    f"The formula {self.formula!r} names no response. Write it as 'y ~ x'."
                )
            sides["y"] = left
        if isinstance(self.gate, str):
            sides["gate"] = self._gate(frame, sides["y"].variables if "y" in sides else (), apart)
        return sides

    def shared_columns(self, terms: tuple[Term, ...], frame: Any) -> tuple[int, ...]:
        if self.shared is None or self.shared is False:
            return ()
        return self._pick("shared", self.shared, terms, frame)[0]

    def random_columns(self, terms: tuple[Term, ...], frame: Any) -> tuple[int, ...]:
        if self.random is None:
            return ()
        columns, has_intercept = self._pick("random", self.random, terms, frame)
        return (INTERCEPT, *columns) if has_intercept else columns

    def _pick(
        self, name: str, given: Any, terms: tuple[Term, ...], frame: Any
    ) -> tuple[tuple[int, ...], bool]:
        if self.formula is None:
            return columns_of_option(name, given, [term.label for term in terms])
        wanted = read_formula(f"~ {right_side(name, given)}", frame, self.context)[1].term_factors()
        known = {term.factors: term.columns for term in terms}
        if absent := [label for label, own in wanted.items() if label != "1" and own not in known]:
            raise InputError(f"{name} has the term {absent[0]}, so the formula must have it too.")
        columns = [column for own in wanted.values() for column in known.get(own, ())]
        return tuple(sorted(columns)), "1" in wanted

    def _with_shared_terms(self) -> str:
        if self.formula is None:
            return ""
        formula = split_subjects(self.formula)[0]
        if self.shared is None or self.shared is False:
            return formula
        terms = right_side("shared", self.shared)
        return formula if terms in ("0", "1") else f"{formula} + {terms}"

    def _column(self, text: str, frame: Any) -> Side:
        code = f"`{text}`" if text in frame or text.isidentifier() else f"I({text})"
        return read_formula(f"~ 0 + {code}", frame, self.context)[1]

    def _gate(self, frame: Any, response: tuple[str, ...], apart: list[str]) -> Side:
        if self.gate.strip("~ ") in response:
            raise InputError(
                "A gate sets the weights before the response is known, so cannot use it."
            )
        left, right = read_formula(self.gate, frame.drop(columns=[*response]), self.context, apart)
        if left is not None:
            raise InputError(f"A gate has no response. Write it as '~ age', not {self.gate!r}.")
        return right
