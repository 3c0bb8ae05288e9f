"""The adaptive method, as a strategy that asks and is told."""

import copy

import numpy as np

from unmix import limits
from unmix.errors import InputError
from unmix.numerics.arrays import Floats
from unmix.numerics.blas import one_blas_thread
from unmix.queries.adaptive.belief import Belief, form_belief
from unmix.queries.adaptive.design import aimed_queries, blind_queries, share_energy
from unmix.queries.adaptive.obstacles import Obstacle, find_obstacle
from unmix.queries.adaptive.tracker import Tracker, origin_of
from unmix.queries.adaptive.verdict import judge, may_stop, suspects_a_vector
from unmix.queries.spaces import space_of
from unmix.queries.strategy import Estimate, Settings

_FIRST_BATCH, _LEAST_BATCH = 24, 8
_SWEEPS, _FINAL_SWEEPS = 30, 240
_CENSORED_SWEEPS = 4  # times as many, since draws with redrawn signals are much alike
_SHARP = 0.08  # a doubt that no obstacle would allow
_FIRST_REVIEW = 100  # replies for each vector, before an obstacle is looked for


class Adaptive:
    """Sample one posterior for all replies, and aim each batch by it.

    The posterior is brought up to date at checkpoints, counts of replies that each follow from the
    one before. That makes its course the same however the replies were batched.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._cap = _reply_cap(settings)
        self._space = space_of(settings.queries, settings.n_features)
        self._origin = origin_of(self._space, settings)
        self._design, self._replies = np.empty((0, 1 + settings.n_features)), np.empty(0)
        self._n_replies = 0
        self._tracker: Tracker | None = None
        self._belief: Belief | None = None
        self._spent = np.zeros(settings.n_features)
        self._checkpoint = min(_FIRST_BATCH, self._cap)
        self._history: list[tuple[int, float, bool]] = []
        self._review = _FIRST_REVIEW * (settings.n_components or 2)
        self._obstacle: Obstacle | None = None
        self._is_stuck = False

    def ask(self, count: int | None, outstanding: Floats) -> Floats:
        belief = self._catch_up()
        rng = np.random.default_rng([self.settings.seed, 1, self._n_replies, len(outstanding)])
        if count is None:
            count = max(self._checkpoint - self._n_replies - len(outstanding), 1)
        if belief is None:
            return blind_queries(count, self._space, rng)
        unused = self._design[belief.n_replies : self._n_replies, 1:]
        pending = _energy(unused) + _energy(self._standardised(outstanding))
        follow_up = not self.settings.n_components and suspects_a_vector(belief, self.settings)
        follow_up |= belief.is_searching and bool(belief.are_rare.any())
        energies = share_energy(count, belief, self._spent, pending, follow_up)
        return aimed_queries(count, belief, self._space, self._origin, energies, follow_up, rng)

    def tell(self, queries: Floats, replies: Floats) -> None:
        start, stop = self._n_replies, self._n_replies + len(replies)
        if stop > len(self._replies):
            room = max(stop, min(4 * stop, self._cap))
            self._design = _with_room(self._design[:start], room)
            self._replies = _with_room(self._replies[:start], room)
        self._design[start:stop, 1:] = self._standardised(queries)
        self._replies[start:stop] = replies
        self._n_replies = stop

    @property
    def finished(self) -> bool:
        belief = self._catch_up()
        if self._n_replies >= self._cap or self._is_stuck:
            return True
        return belief is not None and may_stop(belief, self.settings)

    @one_blas_thread()
    def estimate(self) -> Estimate:
        belief = self._catch_up()
        history = list(self._history)
        tracker = self._tracker and _copied(self._tracker)
        if tracker is None or belief is None or belief.n_replies < self._n_replies:
            tracker, belief = self._update(tracker, self._n_replies, is_final=True)
            history.append((belief.n_replies, belief.error_bound, belief.is_searching))
        counts, bounds, searching = map(np.array, zip(*history, strict=True))
        n_search = int(np.diff(counts, prepend=0) @ np.append(True, searching[:-1]))
        obstacle = self._obstacle if self._is_stuck else self._find_obstacle(tracker, belief)
        status, bound, notes = judge(belief, self.settings, self._cap, obstacle)
        marginals, sigma = belief.marginals, self.settings.sigma
        if sigma is None or belief.response.is_directional:
            sigma = belief.sigma * marginals.noise_unit
        return Estimate(
            coef=belief.coef * marginals.units,
            weights=belief.weights,
            sigma=sigma,
            error_bound=bound,
            status=status,
            stages={"search": n_search, "refine": self._n_replies - n_search},
            history_replies=counts,
            history_bounds=bounds,
            notes=notes,
            intercept=marginals.intercept,
            intercept_se=marginals.intercept_se,
            inclusion=marginals.inclusion,
            slab_mean=marginals.slab_mean,
            slab_sd=marginals.slab_sd,
            response=belief.response.name,
            undetected_share=belief.strays.undetected_share,
        )

    def _catch_up(self) -> Belief | None:
        """Work through the checkpoints that the replies have reached."""
        while (count := self._checkpoint) <= self._n_replies:
            self._tracker, belief = self._update(self._tracker, count, is_final=count == self._cap)
            if count != self._cap and may_stop(belief, self.settings):  # a short look can be lucky
                self._tracker, belief = self._update(self._tracker, count, is_final=True)
            since = self._belief.n_replies if self._belief else 0
            self._spent += _energy(self._design[since:count, 1:])
            self._belief = belief
            self._history.append((count, belief.error_bound, belief.is_searching))
            if count >= self._review:
                self._review_obstacle(self._tracker, belief)
            step = max(_LEAST_BATCH, count // (14 if belief.is_searching else 7))
            self._checkpoint = min(count + step, self._cap) if count < self._cap else count + step
        return self._belief

    @one_blas_thread()
    def _review_obstacle(self, tracker: Tracker, belief: Belief) -> None:
        """Give up if one obstacle is found twice running, the second time from far more replies."""
        earlier, self._obstacle = self._obstacle, None
        if (
            belief.is_searching
            or belief.doubt > _SHARP
            or belief.response.is_directional
            or belief.misfit
            or belief.strays.are_plausible
        ):
            self._obstacle = self._find_obstacle(_copied(tracker), belief)
        self._is_stuck = bool(earlier and self._obstacle and earlier[0] == self._obstacle[0])
        self._review = 2 * belief.n_replies

    def _find_obstacle(self, tracker: Tracker, belief: Belief) -> Obstacle | None:
        return find_obstacle(tracker, belief, self._replies[: belief.n_replies])

    def _standardised(self, queries: Floats) -> Floats:
        return (queries - self._origin) / self._space.spread

    @one_blas_thread()
    def _update(
        self, tracker: Tracker | None, count: int, is_final: bool
    ) -> tuple[Tracker, Belief]:
        design, replies = self._design[:count], self._replies[:count]
        tracker = tracker or Tracker(self.settings, self._space, design, replies)
        is_searching = self._belief is None or self._belief.is_searching
        # Once the vectors are found, a rival state seldom wins.
        effort = (2 if is_searching else len(self._history) % 2) + (2 if is_final else 0)
        trace = tracker.update(design, replies, is_searching, effort, _SWEEPS)
        if is_final:  # again, since each update reads the replies by what the last one found
            if tracker.findings.curve:
                tracker.update(design, replies, is_searching, 0, _SWEEPS)
            n_sweeps = _FINAL_SWEEPS * (_CENSORED_SWEEPS if tracker.response.is_limited else 1)
            trace = tracker.update(design, replies, is_searching, 0, n_sweeps)
        rng = np.random.default_rng([self.settings.seed, 2, count])
        return tracker, form_belief(tracker, trace, rng)


def _copied(tracker: Tracker) -> Tracker:
    """Return a tracker to work on, so that a look at the result does not change what is asked."""
    shared = tracker.posterior.rows.x, tracker.space, tracker.settings
    return copy.deepcopy(tracker, {id(part): part for part in shared})


def _reply_cap(settings: Settings) -> int:
    """The budget, or else a cap that ends a run whose goal is out of reach."""
    held = limits.MAX_QUERY_ENTRIES // settings.n_features
    if settings.budget is None:
        return min(held, limits.MAX_REPLIES_FOR_TOL if settings.tol else limits.MAX_REPLIES_UNASKED)
    if settings.budget > held and settings.tol is None:
        raise InputError(
            f"A budget of {settings.budget:,} is above the limit of {held:,} replies for "
            f"{settings.n_features:,} features: the adaptive method keeps every query in memory."
        )
    return min(settings.budget, held)


def _energy(queries: Floats) -> Floats:
    return np.einsum("ij,ij->j", queries, queries)


def _with_room(values: Floats, length: int) -> Floats:
    longer = np.empty((length, *values.shape[1:]))
    longer[: len(values)] = values
    return longer
