"""The result of `unmix.basis_pursuit`."""

from dataclasses import dataclass

import numpy as np

from unmix.numerics.arrays import Floats, Ints
from unmix.results.base import Result
from unmix.results.text import with_notes


@dataclass(frozen=True, repr=False, eq=False)
class SparseSolution(Result):
    """The vector of least l1 norm within a radius, with the proof that it is.

    Attributes
    ----------
    x : array of shape (n_columns,)
        Entries off the support are exactly zero.
    l1_norm : float
        The value that was minimised. Each entry counts times its weight, and under ``normalize``
        the length of its column.
    residual_norm, radius : float
    gap : float
        No vector within the radius has an l1 norm below ``l1_norm - gap``.
    dual : array of shape (n_rows,)
        The proof: no entry of ``A.T @ dual`` exceeds what its entry of x counts for, in size or
        under ``nonnegative`` in value; and ``l1_norm - gap`` is ``b @ dual - radius * norm(dual)``.
    status : str
        "optimal", or "inexact" if rounding left the gap above a millionth of the l1 norm.
    notes : tuple of str
    """

    x: Floats
    l1_norm: float
    residual_norm: float
    radius: float
    gap: float
    dual: Floats
    status: str
    notes: tuple[str, ...] = ()

    _kind = "sparse-solution"

    @property
    def support(self) -> Ints:
        """The positions of the nonzero entries."""
        return np.flatnonzero(self.x)

    def summary(self) -> str:
        """Return the size of the solution and how exact it is."""
        lines = [
            f"{len(self.support):,} of {len(self.x):,} entries are nonzero: {self.status}",
            f"l1 norm {self.l1_norm:.10g}, duality gap {self.gap:.2g}",
            f"residual {self.residual_norm:.6g}, radius {self.radius:.6g}",
        ]
        return with_notes(lines, self.notes)
