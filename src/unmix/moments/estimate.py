"""What every method in this package returns."""

import warnings
from dataclasses import dataclass, replace

from unmix.errors import FitWarning
from unmix.mixtures.mixture import Mixture

# Not "converged", which promises a maximum of the likelihood.
ESTIMATED = "estimated"
INEXACT = "inexact"
FEWER_COMPONENTS = "fewer components"
BOUNDARY = "boundary"
POOR_FIT = "poor fit"


@dataclass(frozen=True)
class Estimate:
    """A method's answer, the other solutions that it found, and whatever casts doubt on it."""

    mixture: Mixture
    rivals: tuple[Mixture, ...] = ()
    status: str = ESTIMATED
    notes: tuple[str, ...] = ()

    def noting(self, *notes: str) -> "Estimate":
        return replace(self, notes=(*self.notes, *notes))

    def doubting(self, status: str, note: str) -> "Estimate":
        """Add a doubt. The first one raised names the status."""
        return replace(
            self.noting(note), status=status if self.status == ESTIMATED else self.status
        )

    def showing_only(self, found: int) -> "Estimate":
        """Say so if some components are mere repeats, there to make up the number asked for."""
        if found == self.mixture.n_components:
            return self
        shown = "a single Gaussian" if found == 1 else f"only {found} components"
        note = f"The data show {shown} to this method, so one component is repeated."
        return self.doubting(FEWER_COMPONENTS, note)

    def warn_of_doubts(self, stacklevel: int = 2) -> None:
        """Raise the notes as a warning, if any is a doubt. ``stacklevel`` is the caller's."""
        if self.status != ESTIMATED:
            warnings.warn(" ".join(self.notes), FitWarning, stacklevel=stacklevel + 1)
