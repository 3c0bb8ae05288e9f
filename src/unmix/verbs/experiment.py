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
from unmix.queries.journal import Journal, Record
from unmix.queries.ledger import Ledger, settings_record
from unmix.queries.methods import start_strategy
from unmix.queries.runs import rows_per_batch
from unmix.queries.strategy import Settings, Strategy, seed_from
from unmix.results.recovery import Recovery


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
        settings = Settings(n_features, n_components, seed=seed_from(rng), **options)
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
    def outstanding(self) -> Batch:
        """The queries that were handed out and have no reply yet."""
        return self.lookup(self._current().outstanding())

    @property
    def finished(self) -> bool:
        """Whether the goal is met or the whole budget is answered. Asking may go on regardless."""
        if self.n_replies == self.settings.budget:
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
            against the budget from when they are handed out.
        """
        if count is not None:
            most = limits.MAX_BATCH_ENTRIES // self.settings.n_features
            count = check_count("count", count, most=most)
        with self.locked():
            ledger = self._current()
            first, budget = ledger.n_asked, ledger.settings.budget
            room = None if budget is None else budget - first
            if room != 0:
                with self._strategy() as strategy:
                    wanted = count and min(count, room or count)
                    queries = strategy.ask(wanted, ledger.queries(ledger.outstanding()))[:room]
                self._record(ledger.ask_record(queries))
            return self.lookup(np.arange(first, ledger.n_asked))

    def tell(self, ids: ArrayLike, replies: ArrayLike) -> int:
        """Record replies. They are on disk when this returns.

        Parameters
        ----------
        ids : array of int
            From any earlier batches, in any order.
        replies : array of float
            One for each id. Telling the same reply again does no harm.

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
            record = self._current().tell_record(ids, replies)
            if record["tell"]:
                self._record(record)
        return len(record["tell"])

    def result(self) -> Recovery:
        """Return the estimate from the replies so far."""
        if not self.n_replies:
            raise InputError("The experiment has no replies yet, so there is nothing to estimate.")
        with self._strategy() as strategy:
            return Recovery.of(strategy.estimate(), self._ledger.settings.method)

    def set_goal(self, *, budget: int | None, tol: float | None) -> None:
        """Replace the budget and the tolerance, keeping every reply. None lifts either."""
        with self.locked():
            ledger = self._current()
            settings = dataclasses.replace(ledger.settings, budget=budget, tol=tol)
            if settings.budget is not None and settings.budget < ledger.n_asked:
                raise InputError(f"budget is {budget:,}, but {ledger.n_asked:,} are already asked.")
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
        return f"<Experiment {self._journal.path}: {self.n_replies} of {self.n_asked} answered>"

    def _current(self) -> Ledger:
        """The ledger, with whatever any program has added to the journal."""
        self._journal.read(self._ledger.apply)
        return self._ledger

    def _record(self, record: Record) -> None:
        """Reading the record back, not applying it, keeps memory from running ahead of the disk."""
        self._journal.append(record)
        self._current()

    @contextmanager
    def _strategy(self) -> Iterator[Strategy]:
        """Lend the strategy, told every reply. One that is interrupted is not used again."""
        ledger, live, self._live = self._ledger, self._live, None
        if live is None or live[1] != ledger.settings:
            live = start_strategy(ledger.settings), ledger.settings, 0
        strategy, settings, n_told = live
        step = rows_per_batch(settings.n_features)
        for start in range(n_told, ledger.n_replies, step):
            ids = ledger.told(start, start + step)
            strategy.tell(ledger.queries(ids), ledger.replies(ids))
        yield strategy
        self._live = strategy, settings, ledger.n_replies
