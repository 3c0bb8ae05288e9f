"""How many replies and rounds a recovery needs."""

from dataclasses import dataclass

import numpy as np

from unmix.numerics.arrays import Floats, Ints
from unmix.results.base import Result
from unmix.results.text import aligned, with_notes


@dataclass(frozen=True, repr=False, eq=False)
class RecoveryPlan(Result):
    """What simulated studies spent to reach a goal, for each of several sizes of a round.

    Attributes
    ----------
    batch_sizes : array of shape (plans,)
        The queries in a round. Zero stands for the method's own small batches.
    replies, rounds : arrays of shape (plans, studies)
        What each study spent.
    errors : array of that shape
        Its largest l2 error.
    reached : array of that shape
        Whether it met the goal.
    status : str
        "converged" if nine in ten studies did under some plan, else "out-of-reach".
    """

    batch_sizes: Ints
    replies: Ints
    rounds: Ints
    errors: Floats
    reached: Ints
    status: str
    notes: tuple[str, ...] = ()

    _kind = "recovery-plan"

    def summary(self) -> str:
        n_studies = self.replies.shape[1]
        rows = [["round of", "rounds", "replies", "for 9 in 10", "error", "goal met"]]
        for plan, size in enumerate(self.batch_sizes):
            rows.append(
                [
                    f"{size:,}" if size else "a few",
                    f"{np.quantile(self.rounds[plan], 0.5, method='higher'):,}",
                    *(
                        f"{n:,}"
                        for n in np.quantile(self.replies[plan], [0.5, 0.9], method="higher")
                    ),
                    f"{np.median(self.errors[plan]):.2g}",
                    f"{self.reached[plan].sum()} of {n_studies}",
                ]
            )
        heading = f"To reach the goal, in the median of {n_studies} simulated studies:"
        return with_notes([heading, "", *aligned(rows)], self.notes)
