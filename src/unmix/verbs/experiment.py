"""`unmix.Experiment`: recovery whose replies take hours or weeks."""

import dataclasses
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from unmix import limits
from unmix.data.arguments import check_count
from unmix.errors import InputError
from unmix.numerics.arrays import Floats, Ints, Seed
from unmix.progress import reporting
from unmix.queries.journal import Journal, Record
from unmix.queries.ledger import Ledger, settings_record
from unmix.queries.methods import start_strategy
from unmix.queries.runs import rows_per_batch
from unmix.queries.strategy import Settings, Strategy, name_features, recordable_seed
from unmix.results.recovery import Recovery

# The settings that may change while an experiment runs: its goal, and what a status may advise.
REVISABLE = ("budget", "tol", "n_components", "baseline", "response")


@dataclasses.dataclass(frozen=True, eq=False)
class Batch:
    """Queries, one a row, and the ids under which to tell their replies."""

    ids: Ints
    queries: Floats

    def __len__(self) -> int:
        return len(self.ids)


class Experiment:
    """A recovery that hands out queries and takes replies, late, partly or out of order.

    All of its state is in a journal, so it can be closed at any moment and opened again, and
    several programs can share it.

    Parameters
    ----------
    path : str or path-like
        The journal to create. An existing file is never overwritten: see `open`.
    n_features, n_components, rng, **options
        As for `unmix.recover`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        n_features: int,
        n_components: int | None = 2,
        *,
        rng: Seed = 0,
        **options: Any,
    ) -> None:
        settings = Settings(n_features, n_components, seed=recordable_seed(rng), **options)
        start_strategy(settings)  # so that settings it refuses leave no file behind
        Journal(path).create(settings_record(settings))
        self._attach(path)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        """Go on with the experiment in a journal."""
        experiment = cls.__new__(cls)
        experiment._attach(path)
        return experiment

    def _attach(self, path: str | os.PathLike[str]) -> None:
        self._journal, self._ledger = Journal(path), Ledger()
        # The strategy, the settings it was built from, and how many replies it has been told.
        self._live: tuple[Strategy, Settings, int] | None = None
        self._current()

    @property
    def settings(self) -> Settings:
        return self._current().settings

    @property
    def n_asked(self) -> int:
        return self._current().n_asked

    @property
    def n_replies(self) -> int:
        return self._current().n_replies

    @property
    def names(self) -> tuple[str, ...]:
        """The features' names, or x0, x1 and so on."""
        return name_features(self.settings.feature_names, self.settings.n_features)

    @property
    def n_added(self) -> int:
        return self._current().n_added

    @property
    def n_cancelled(self) -> int:
        return self._current().n_cancelled

    @property
    def outstanding(self) -> Batch:
        """The queries that were handed out, and are neither answered nor cancelled."""
        return self.lookup(self._current().outstanding())

    @property
    def finished(self) -> bool:
        """Whether the goal is met, the budget is answered, or more replies would not help."""
        if self.n_replies - self.n_added >= (self.settings.budget or np.inf):
            return True
        with self._strategy() as strategy:
            return strategy.finished

    def ask(self, count: int | None = None) -> Batch:
        """Hand out new queries.

        Parameters
        ----------
        count : int, optional
            How many. By default, as many as the method would ask before it looked at replies.

        Returns
        -------
        Batch
            Shorter than ``count``, or empty, only if the budget allows no more. Queries count
            against the budget from when they are handed out, until they are cancelled.
        """
        if count is not None:
            most = limits.MAX_BATCH_ENTRIES // self.settings.n_features
            count = check_count("count", count, most=most)
        with self.locked():
            ledger = self._current()
            first, budget = ledger.n_ids, ledger.settings.budget
            room = None if budget is None else max(budget - ledger.n_charged, 0)
            if room != 0:
                with self._strategy() as strategy:
                    wanted = count and min(count, room or count)
                    queries = strategy.ask(wanted, ledger.queries(ledger.outstanding()))[:room]
                self._record(ledger.ask_record(queries))
            return self.lookup(np.arange(first, ledger.n_ids))

    def tell(self, ids: ArrayLike, replies: ArrayLike, queries: ArrayLike | None = None) -> int:
        """Record replies. They are on disk when this returns.

        Parameters
        ----------
        ids : array of int
            From any earlier batches, in any order.
        replies : array of float
            One for each id. Telling the same reply again does no harm.
        queries : array of shape (len(ids), n_features), optional
            The queries as they were really run. They replace those that were asked.

        Returns
        -------
        int
            The number of replies that were new.

        Raises
        ------
        InputError
            For an unknown id, or a second and different reply to one. Nothing is then recorded.
        """
        with self.locked():
            record = self._current().tell_record(ids, replies, queries)
            if "changed" in record:
                self._require_adaptive("a changed query")
            if record["tell"]:
                self._record(record)
        return len(record["tell"])

    def add(self, queries: ArrayLike, replies: ArrayLike) -> Ints:
        """Record replies to queries that unmix did not choose, and return the ids they are given.

        They need not keep to the limit on queries, and do not count against the budget.
        """
        self._require_adaptive("earlier data")
        with self.locked():
            record = self._current().add_record(queries, replies)
            self._record(record)
            return np.arange(record["add"], self._ledger.n_ids)

    def cancel(self, ids: ArrayLike) -> int:
        """Give up on some replies, which frees their budget. Return how many were outstanding.

        A reply that comes after all can still be told.
        """
        with self.locked():
            record = self._current().cancel_record(ids)
            if record["cancel"]:
                self._record(record)
        return len(record["cancel"])

    def result(self) -> Recovery:
        """Return the estimate from the replies so far."""
        if not self.n_replies:
            raise InputError("The experiment has no replies yet, so there is nothing to estimate.")
        with self._strategy() as strategy:
            return Recovery.of(strategy.estimate(), self._ledger.settings)

    def set_goal(self, *, budget: int | None, tol: float | None) -> None:
        """Replace the budget and the tolerance, keeping every reply. None lifts either."""
        self.revise(budget=budget, tol=tol)

    def revise(self, **options: Any) -> None:
        """Change any of budget, tol, n_components, baseline and response, keeping every reply."""
        if fixed := set(options) - set(REVISABLE):
            raise InputError(f"{min(fixed)} cannot be revised; only {', '.join(REVISABLE)} can.")
        with self.locked():
            ledger = self._current()
            settings = dataclasses.replace(ledger.settings, **options)
            budget, n_charged = settings.budget, ledger.n_charged
            if budget not in (None, ledger.settings.budget) and budget < n_charged:
                raise InputError(f"budget is {budget:,}, but {n_charged:,} are already asked.")
            if settings != ledger.settings:
                start_strategy(settings)
                self._record(settings_record(settings))

    def lookup(self, ids: ArrayLike) -> Batch:
        """Return the queries that were handed out under some ids."""
        known = self._current().check_ids(ids)
        return Batch(known, self._ledger.queries(known))

    def answered(self) -> tuple[Batch, Floats]:
        """Return the answered queries and their replies, in the order in which they were told."""
        ids = self._current().told()
        return self.lookup(ids), self._ledger.replies(ids)

    def locked(self) -> AbstractContextManager[None]:
        """Keep other writers out over several calls. Each call alone is already safe."""
        return self._journal.locked()

    def __repr__(self) -> str:
        return f"<Experiment {self._journal.path}: {self.n_replies} replies, {self.n_asked} asked>"

    def _require_adaptive(self, what: str) -> None:
        if (method := self.settings.method) != "adaptive":
            raise InputError(f"The method {method!r} cannot use {what}. Nothing was recorded.")

    def _current(self) -> Ledger:
        """The ledger, with whatever any program has added to the journal."""
        self._journal.read(self._ledger.apply)
        return self._ledger

    def _record(self, record: Record) -> None:
        """Append a record and read it back, so that memory never runs ahead of the disk."""
        self._journal.append(record)
        self._current()

    @contextmanager
    def _strategy(self) -> Iterator[Strategy]:
        """Lend the strategy, told every reply. One that is interrupted is not used again."""
        ledger, live, self._live = self._ledger, self._live, None
        settings = ledger.settings
        if settings.budget and ledger.n_added:  # a strategy counts every reply
            settings = dataclasses.replace(settings, budget=settings.budget + ledger.n_added)
        if live is None or live[1] != settings:
            live = start_strategy(settings), settings, 0
        strategy, _, n_told = live
        step = rows_per_batch(settings.n_features)
        with reporting(None, "Weighing the replies"):
            for start in range(n_told, ledger.n_replies, step):
                ids = ledger.told(start, start + step)
                strategy.tell(ledger.queries(ids), ledger.replies(ids))
            yield strategy
        self._live = strategy, settings, ledger.n_replies
