"""The result of `unmix.test_components`."""

from dataclasses import dataclass

from unmix.results.base import Result
from unmix.results.text import with_notes


@dataclass(frozen=True, repr=False, eq=False)
class ComponentTest(Result):
    """A bootstrap test of one number of components against a larger one.

    Attributes
    ----------
    null, alternative : int
        The numbers of components.
    statistic : float
        Twice the alternative's gain in log-likelihood.
    p_value : float
        The share of data sets, counting the real one, that reach the real one's statistic.
    n_replicates, n_as_large : int
        How many data sets were simulated from the null's fit, and how many of them reach it.
    model : str
        What kind of components were fitted.
    status : str
        That of the null's fit.
    """

    null: int
    alternative: int
    statistic: float
    n_replicates: int
    n_as_large: int
    model: str
    status: str
    notes: tuple[str, ...] = ()

    _kind = "component-test"
    derived = ("p_value",)

    @property
    def p_value(self) -> float:
        return (1 + self.n_as_large) / (1 + self.n_replicates)

    def summary(self) -> str:
        least = "" if self.n_as_large else ", the least that these replicates can give"
        lines = [
            f"{self.null} against {self.alternative} components, {self.model}",
            f"statistic {self.statistic:.2f}, reached by {self.n_as_large:,} of "
            f"{self.n_replicates:,} bootstrap replicates",
            f"p = {self.p_value:.3g}{least}",
        ]
        return with_notes(lines, self.notes)
