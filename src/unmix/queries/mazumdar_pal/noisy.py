"""The published algorithm: repeat the rows, pick an anchor, align the rows with it, and decode."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from unmix.numerics.arrays import Floats
from unmix.queries.mazumdar_pal.alignment import align_by_gaps
from unmix.queries.mazumdar_pal.decoding import decode
from unmix.queries.mazumdar_pal.polishing import Pool, polish, responsibilities
from unmix.queries.mazumdar_pal.repeating import ONE_VECTOR, Finding, RepeatedQueries
from unmix.queries.mazumdar_pal.two_means import choose_estimator, estimate_means

_UNEVEN = (
    "One vector answers more often than the other. This method assumes a fair coin, and loses "
    "accuracy without one; the method 'adaptive' does not."
)
_PILOT_REPEATS = 8
_DEFAULT_PRECISION = 0.05  # of the vectors' length


class Noisy(RepeatedQueries):
    """Estimate two means from each batch, and align by the gaps of sums and differences."""

    def _plan(self) -> Iterator[None]:
        settings, sizes, batches = self.settings, self.sizes, self.batches
        numbers = range(len(self.rows))
        if settings.repeats or (settings.budget and not settings.tol):
            repeats = settings.repeats or sizes.most_repeats
            self.precision = settings.tol or sizes.precision(repeats)
            batches.plan(self.rows, repeats)
            is_derived = False
        else:
            self.precision = settings.tol or sizes.sigma
            batches.plan(self.rows, 0 if settings.tol else _PILOT_REPEATS)
            if not settings.tol:
                yield
                self.precision = _DEFAULT_PRECISION * self._vector_length()
            repeats = min(sizes.repeats(self.precision), sizes.most_repeats)
            batches.quotas[:] = repeats
            is_derived = True
        yield
        if is_derived:
            self._lengthen_narrow_batches(numbers, repeats)
            yield
        replies = [batches.due_replies(number) for number in numbers]
        if len(self.rows) > 1 and self._are_apart(replies):
            self._plan_alignment(np.ptp(self._means(replies)[:, :2], axis=1), [1, -1], repeats)
            yield
            if is_derived:
                self._lengthen_narrow_batches(range(len(self.rows), sizes.n_distinct), repeats)
                yield

    def _vector_length(self) -> float:
        """The root-mean-square length, which the replies to Gaussian rows show; at least sigma."""
        replies = np.concatenate([self.batches.due_replies(row) for row in range(len(self.rows))])
        return math.sqrt(max(np.mean(replies**2) - self.sizes.sigma**2, self.sizes.sigma**2))

    def _lengthen_narrow_batches(self, numbers: range, repeats: int) -> None:
        """Give the queries that the test hands to moments their longer batch, as the cap allows."""
        sizes, batches = self.sizes, self.batches
        narrow = [
            number
            for number in numbers
            if choose_estimator(batches.due_replies(number), sizes.sigma, self.precision)
            == "moments"
        ]
        promised = batches.quotas.sum() + repeats * (sizes.n_distinct - len(batches.quotas))
        affordable = (sizes.cap - promised) // max(len(narrow), 1)
        wanted = max(sizes.moment_repeats(self.precision) - repeats, 0)
        batches.quotas[narrow] += min(wanted, affordable)

    def _half_distance(self, replies: list[Floats]) -> tuple[float, float]:
        """Half the distance between the vectors, from the excess variance, and a bound on it."""
        variance = self.sizes.sigma**2
        spreads = np.array([seen.var(ddof=1) for seen in replies])
        excess, doubt = spreads.mean() - variance, 2 * spreads.std() / math.sqrt(len(spreads))
        return math.sqrt(max(excess, 0)), math.sqrt(max(excess, 0) + doubt)

    def _are_apart(self, replies: list[Floats]) -> bool:
        """Whether the midpoint would be further from the vectors than aligned estimates are."""
        blur = self.sizes.sigma * float(np.mean([len(seen) ** -0.25 for seen in replies]))
        return self._half_distance(replies)[0] > max(0.6 * blur, (self.settings.tol or 0) / 2)

    def _means(self, replies: Iterable[Floats]) -> Floats:
        """For each batch: the lower mean, the upper, and their mean squared error."""
        options = self.sizes.sigma, self.precision, self.sizes.n_batches
        return np.array([estimate_means(seen, *options) for seen in replies])

    def _solve(self) -> Finding:
        replies = [self.batches.replies(number) for number in range(len(self.batches.quotas))]
        owners = np.repeat(np.arange(len(replies)), self.batches.counts)
        pool = Pool(self.batches.queries, owners, np.concatenate(replies), self.sizes.sigma)
        others, numbers = self._alignable(2)
        if self.anchor is None or len(others) < len(self.rows) // 4 + (not len(others)):
            return self._solve_for_midpoint(replies, pool)
        known = np.append(others, self.anchor)
        means = self._means(replies[row] for row in known)
        pairs, variances = means[:, :2], means[:, 2]
        sums, differences = (self._means(replies[number] for number in kind) for kind in numbers)
        pairs[:-1], evidence = align_by_gaps(pairs[:-1], sums[:, :2], differences[:, :2])
        # A misaligned row is off by its whole gap, with these odds against.
        gaps = np.ptp(pairs[:-1], axis=1)
        log_odds = 2 * evidence * np.maximum(evidence, gaps) / (sums[:, 2] + differences[:, 2])
        variances[:-1] += gaps**2 * (1 - np.tanh(log_odds / 2)) / 2
        noise = math.sqrt(variances.mean())
        decoded = [decode(self.rows[known], v, noise, self.settings.sparsity) for v in pairs.T]
        coef, bound = np.array([d.vector for d in decoded]), max(d.error_bound for d in decoded)
        if self.settings.polish:
            coef, bound = polish(pool, decoded)
        share = float(responsibilities(pool.errors(coef))[0].mean())
        is_uneven = abs(share - 0.5) > 0.1 + 2 / math.sqrt(len(pool.replies))
        return Finding(coef, bound, share, (_UNEVEN,) * is_uneven)

    def _solve_for_midpoint(self, replies: list[Floats], pool: Pool) -> Finding:
        known = np.flatnonzero(self.batches.counts[: len(self.rows)] >= 2)
        replies = [replies[row] for row in known]
        centres = np.array([seen.mean() for seen in replies])
        noise = math.sqrt(np.mean([max(s.var(ddof=1), pool.sigma**2) / len(s) for s in replies]))
        # The midpoint has the nonzeros of both vectors, so the sparsity says little about it.
        decoded = decode(self.rows[known], centres, noise, None)
        coef, bound = decoded.vector[None], decoded.error_bound
        if self.settings.polish:
            coef, bound = polish(pool, [decoded])
        notes = (ONE_VECTOR,) if self.finished else ()
        return Finding(coef[[0, 0]], bound + self._half_distance(replies)[1], notes=notes)
