"""`unmix.recover`: question an oracle until its vectors are known."""

import os
import reprlib
import warnings
from collections.abc import Sequence
from numbers import Integral
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from unmix.data.arguments import as_floats
from unmix.errors import FitWarning, InputError
from unmix.numerics.arrays import Seed
from unmix.progress import Progress, reporting
from unmix.queries.command import CommandOracle
from unmix.queries.limits import QueryLimits
from unmix.queries.methods import start_strategy
from unmix.queries.oracles import Oracle, check_replies
from unmix.queries.strategy import Settings, recordable_seed
from unmix.results.recovery import Recovery
from unmix.verbs.experiment import REVISABLE, Batch, Experiment

_REPLIES = "the oracle's replies"


def recover(
    oracle: Oracle,
    n_features: int,
    n_components: int | None = 2,
    *,
    sparsity: int | None = None,
    sigma: float | None = None,
    budget: int | None = None,
    tol: float | None = None,
    queries: str | QueryLimits | ArrayLike = "norm",
    feature_names: Sequence[str] | None = None,
    baseline: bool | None = None,
    response: str | None = None,
    method: str = "adaptive",
    rng: Seed = 0,
    journal: str | os.PathLike[str] | None = None,
    progress: bool | Progress | None = None,
    n_rows: int | None = None,
    repeats: int | None = None,
    failure_probability: float | None = None,
    polish: bool = False,
) -> Recovery:
    """Recover sparse vectors from an oracle that answers each query from one of them at random.

    Parameters
    ----------
    oracle : callable
        Takes an array of shape (m, n_features) and returns m replies. Each is the query's inner
        product with one of the hidden vectors, plus noise.
    n_features : int
    n_components : int or None
        The number of hidden vectors; None to find it out.
    sparsity : int, optional
        The most nonzeros that a vector has, if known.
    sigma : float, optional
        The standard deviation of the noise, if known; 0 for none.
    budget : int, optional
        The most replies to spend.
    tol : float, optional
        Stop once the bound on each vector's l2 error is under this. With neither ``budget`` nor
        ``tol``, the goal is 5% of the longest vector, under the method's cap on replies.
    queries : {"norm", "box", "binary"}, QueryLimits or array
        What a query may be: of squared length at most ``n_features``, with entries in [-1, 1],
        with entries 0 and 1, within `unmix.QueryLimits`, or one of an array's rows.
    feature_names : list of str, optional
    baseline : bool, optional
        Whether each vector adds a constant to its replies. By default the replies decide.
    response : {"linear", "saturating", "rating", "yes-no"}, optional
        How the replies follow the signal. By default the replies decide.
    method : {"adaptive", "mazumdar-pal"}
        The second is the published method. It recovers two vectors, needs ``sigma`` and either
        ``sparsity`` or ``n_rows``, and asks Gaussian queries, which keep to no limit.
    rng : int, Generator or None
    journal : str or path-like, optional
        A file that keeps every reply. After an error or an interruption, the same call goes on
        from there; so does one with another ``budget``, ``tol``, ``n_components``, ``baseline``
        or ``response``.
    progress : bool, callable or None
        As in `fit`. A function is told the number of replies and the budget.
    n_rows, repeats : int, optional
        For "mazumdar-pal": the number of Gaussian queries and the replies to each, in place of
        the values derived from ``sparsity`` and ``tol``.
    failure_probability : float, optional
        For "mazumdar-pal": the chance that a batch misses its precision; 0.05 by default.
    polish : bool
        For "mazumdar-pal": finish with a refit and EM over all replies, which the paper does not.

    Returns
    -------
    Recovery

    Warns
    -----
    FitWarning
        If ``tol`` was not reached, or the error bound is too wide to say anything of the vectors.
    """
    if not callable(oracle):
        raise InputError(f"oracle must be a function of the queries, not {type(oracle).__name__}.")
    settings = Settings(
        n_features=n_features,
        n_components=n_components,
        sparsity=sparsity,
        sigma=sigma,
        budget=budget,
        tol=tol,
        queries=queries,  # type: ignore[arg-type]
        feature_names=feature_names,  # type: ignore[arg-type]
        baseline=baseline,
        response=response,
        method=method,
        seed=recordable_seed(rng),
        n_rows=n_rows,
        repeats=repeats,
        failure_probability=failure_probability,
        polish=polish,
    )
    with reporting(progress, "Querying") as report:
        report = report or (lambda done, total: None)
        if journal is None:
            found = _run_in_memory(oracle, settings, report)
        else:
            run = _resume(Path(journal), settings, is_seeded=isinstance(rng, Integral))
            found = _run_with_journal(oracle, run, report)
    goal = settings.tol or np.linalg.norm(found.coef, axis=1).max() / 2
    if found.status != "converged" and found.error_bound > goal:
        warnings.warn(
            f"The error bound is still {found.error_bound:.3g} after {found.n_queries:,} replies "
            f"({found.status}).",
            FitWarning,
            stacklevel=2,
        )
    return found


def _run_in_memory(oracle: Oracle, settings: Settings, progress: Progress) -> Recovery:
    strategy, spent = start_strategy(settings), 0
    while spent != settings.budget and not strategy.finished:
        room = None if settings.budget is None else settings.budget - spent
        queries = strategy.ask(None, np.empty((0, settings.n_features)))[:room]
        if isinstance(oracle, CommandOracle):
            replies = np.empty(len(queries))
            for position, reply in enumerate(oracle.stream(queries)):
                replies[position] = reply
                progress(spent + position + 1, settings.budget)
        else:  # a copy, since an oracle may write on its argument
            replies = check_replies(oracle(queries.copy()), len(queries), _REPLIES)
        strategy.tell(queries, replies)
        spent += len(queries)
        progress(spent, settings.budget)
    return Recovery.of(strategy.estimate(), settings)


def _run_with_journal(oracle: Oracle, run: Experiment, progress: Progress) -> Recovery:
    with run.locked():  # a second run would put the same outstanding queries, and pay twice
        budget = run.settings.budget
        while len(batch := run.outstanding) or (not run.finished and len(batch := run.ask())):
            if isinstance(oracle, CommandOracle):
                for number, reply in zip(batch.ids, oracle.stream(batch.queries), strict=True):
                    run.tell([number], [reply])
                    progress(run.n_replies, budget)
            else:
                _put_batch(oracle, run, batch)
                progress(run.n_replies, budget)
        return run.result()


def _put_batch(oracle: Oracle, run: Experiment, batch: Batch) -> None:
    """Record the replies that can be used, before refusing any that cannot."""
    replies = oracle(batch.queries)
    try:
        checked = check_replies(replies, len(batch), _REPLIES)
    except InputError:
        if (values := as_floats(_REPLIES, replies)).shape in [(len(batch),), (len(batch), 1)]:
            usable = np.isfinite(values).ravel()
            run.tell(batch.ids[usable], values[usable])
        raise
    run.tell(batch.ids, checked)


def _resume(path: Path, settings: Settings, is_seeded: bool) -> Experiment:
    """Open the journal if it is of the same recovery, or create it."""
    options = dict(vars(settings))
    if path.is_file() and not path.stat().st_size:  # a name reserved by tempfile, or by a kill
        path.resolve().unlink()
    if not path.exists():
        return Experiment(path, rng=options.pop("seed"), **options)
    run = Experiment.open(path)
    for name, recorded in vars(run.settings).items():
        may_differ = name in REVISABLE or (name == "seed" and not is_seeded)
        if options[name] != recorded and not may_differ:
            raise InputError(
                f"{path} is the journal of a recovery with {name}={reprlib.repr(recorded)}, not "
                f"{reprlib.repr(options[name])}. Give the same settings to go on, or name another "
                "journal."
            )
    run.revise(**{name: options[name] for name in REVISABLE})
    return run
