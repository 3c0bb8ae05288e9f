"""The published algorithm for replies without noise."""

import math
from collections.abc import Iterator

import numpy as np

from unmix.numerics.arrays import Floats
from unmix.queries.mazumdar_pal.alignment import align_exactly
from unmix.queries.mazumdar_pal.decoding import decode_exactly
from unmix.queries.mazumdar_pal.repeating import ONE_VECTOR, Finding, RepeatedQueries

_SAME_REPLY = 1e-9  # noiseless replies that differ by less, relative to the largest, are one value
_MOST_NOISELESS_REPEATS = 200


class Noiseless(RepeatedQueries):
    """Repeat each row until both values show. One reply to a sum then aligns it."""

    def _plan(self) -> Iterator[None]:
        batches = self.batches
        batches.plan(self.rows, self.settings.repeats or 2)
        yield
        while True:
            gaps = self._gaps([batches.due_replies(row) for row in range(len(self.rows))])
            # Once any row has shown two values, every row almost surely has two.
            patience = _MOST_NOISELESS_REPEATS if gaps.any() else 2 + 40 // len(self.rows)
            hiding = (gaps == 0) & (batches.quotas <= patience)
            if not hiding.any():
                break
            batches.quotas += hiding
            yield
        if gaps.any() and len(self.rows) > 1:
            self._plan_alignment(gaps, [1], 1)
            yield

    def _solve(self) -> Finding:
        replies = [self.batches.replies(row) for row in range(len(self.rows))]
        gaps = self._gaps(replies)
        pairs = np.array([(seen.min(), seen.max()) if len(seen) else (0, 0) for seen in replies])
        others, numbers = self._alignable(1)
        if self.anchor is None or not len(others):
            seen = self.batches.counts[: len(self.rows)] > 0
            vector, bound = decode_exactly(self.rows[seen], pairs[seen].mean(axis=1))
            if gaps.any() or not self.finished:
                return Finding(np.array([vector, vector]), math.inf)
            return Finding(np.array([vector, vector]), bound, notes=(ONE_VECTOR,))
        sum_replies = np.array([self.batches.replies(number)[0] for number in numbers[0]])
        pairs[others] = align_exactly(pairs[others], pairs[self.anchor], sum_replies)
        known = np.append(others[gaps[others] > 0], self.anchor)
        decoded = [decode_exactly(self.rows[known], values) for values in pairs[known].T]
        vectors, bounds = zip(*decoded, strict=True)
        # Stopping when both values have shown makes later replies a biased sample of the weights.
        nearer_first = [np.abs(replies[row][:2, None] - pairs[row]).argmin(1) == 0 for row in known]
        return Finding(np.array(vectors), max(bounds), float(np.mean(nearer_first)))

    @staticmethod
    def _gaps(replies: list[Floats]) -> Floats:
        gaps = np.array([np.ptp(seen) if len(seen) else 0.0 for seen in replies])
        return np.where(gaps > _SAME_REPLY * np.abs(np.concatenate(replies)).max(), gaps, 0.0)
