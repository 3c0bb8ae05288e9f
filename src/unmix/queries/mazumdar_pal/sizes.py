"""How many rows to ask, and how often to repeat each.

The paper gives orders of size. The constants here put each mean within the precision, gamma,
with about the stated probability.
"""

import math
from dataclasses import dataclass

from unmix import limits
from unmix.errors import InputError
from unmix.queries.strategy import Settings

_FAILURE_PROBABILITY = 0.05


@dataclass(frozen=True)
class Sizes:
    """The sizes that settings imply."""

    sigma: float
    n_rows: int
    log_odds: float  # log(1 / failure probability)
    cap: int  # on all replies

    @classmethod
    def of(cls, settings: Settings) -> "Sizes":
        """Work out the sizes, or refuse settings that the method cannot serve."""
        _check_assumptions(settings)
        assert settings.sigma is not None
        n_rows = settings.n_rows or _rows_for_sparsity(settings)
        if 3 * n_rows * settings.n_features > limits.MAX_BATCH_ENTRIES:
            raise InputError(
                f"{n_rows:,} rows of {settings.n_features:,} features, with their sums and "
                f"differences, pass the limit of {limits.MAX_BATCH_ENTRIES:,} entries."
            )
        log_odds = -math.log(settings.failure_probability or _FAILURE_PROBABILITY)
        cap = min(settings.budget or math.inf, limits.MAX_REPEATED_REPLIES)
        sizes = cls(settings.sigma, n_rows, log_odds, int(cap))
        sizes._check_cost(settings)
        return sizes

    @property
    def n_distinct(self) -> int:
        """The rows, and a sum and a difference for each but the anchor."""
        return 3 * self.n_rows - 2

    @property
    def n_batches(self) -> int:
        """For the median of moments: an odd number near log(1 / failure probability)."""
        return int(self.log_odds) // 2 * 2 + 1

    @property
    def most_repeats(self) -> int:
        return self.cap // self.n_distinct

    def repeats(self, precision: float) -> int:
        """The batch size for EM or the quartiles, of order ceil(sigma^2 / gamma^2)."""
        # However small the noise, every batch must hear from both vectors.
        fewest = 2 * (math.log(self.n_distinct) + self.log_odds) / math.log(2) + 2
        return math.ceil(max(fewest, 4 * self.log_odds * math.ceil(self._noise(precision) ** 2)))

    def moment_repeats(self, precision: float) -> int:
        """The batch size for moments, of order sigma^4 / gamma^4."""
        return math.ceil(self.log_odds * self._noise(precision) ** 4)

    def precision(self, repeats: int) -> float:
        """The gamma that a batch size buys."""
        return self.sigma * math.sqrt(4 * self.log_odds / repeats)

    def _noise(self, precision: float) -> float:
        return min(self.sigma / precision, 1e9)  # far past every cap, and safe to raise to a power

    def _check_cost(self, settings: Settings) -> None:
        if not self.sigma:
            needed = self.n_rows * ((settings.repeats or 2) + 1) - 1
        elif settings.tol and not (settings.repeats or settings.budget):
            needed = self.n_distinct * self.repeats(settings.tol)
        else:
            needed = self.n_distinct * (settings.repeats or 2)
        if needed > self.cap:
            bar = "budget" if self.cap == settings.budget else "limit"
            raise InputError(
                f"The method 'mazumdar-pal' needs at least {needed:,} replies for {self.n_rows:,} "
                f"rows with these settings, above the {bar} of {self.cap:,}. Ask for less "
                "precision, or use the method 'adaptive', which needs far fewer."
            )


def _rows_for_sparsity(settings: Settings) -> int:
    if settings.sparsity is None:
        raise InputError("The method 'mazumdar-pal' needs sparsity, or n_rows in its place.")
    order = settings.sparsity * math.log(settings.n_features)
    if settings.sigma == 0:
        return min(math.ceil(1.5 * order) + 8, settings.n_features + 1)
    return math.ceil(4 * order) + 8


def _check_assumptions(settings: Settings) -> None:
    if settings.n_components != 2:
        problem = f"recovers two vectors, so n_components cannot be {settings.n_components}"
    elif settings.sigma is None:
        problem = "needs sigma, the standard deviation of the noise"
    elif settings.queries != "norm":
        problem = "asks Gaussian queries, so it cannot keep to a limit on queries"
    else:
        return
    raise InputError(f"The method 'mazumdar-pal' {problem}. Or use the method 'adaptive'.")
