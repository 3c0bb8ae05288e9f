"""Read the data of `unmix.fit`, from memory or from elsewhere, and decide what each column is."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from unmix.data.account import Account
from unmix.data.censoring import censored_argument, censoring_note, split_sides
from unmix.data.columns import Columns
from unmix.data.kinds import is_by_column
from unmix.data.measurements import (
    check_measurements,
    check_recording,
    check_width,
    keep_usable_columns,
)
from unmix.data.membership import Membership, read_known
from unmix.data.observations import Recording
from unmix.data.points import describe_column
from unmix.data.stated_errors import StatedErrors
from unmix.data.typed import Chosen, choose
from unmix.errors import InputError
from unmix.families.options import listed
from unmix.moments.methods import METHODS
from unmix.numerics.arrays import Floats, Ints
from unmix.progress import Progress
from unmix.results.classes import LatentClassFit
from unmix.results.mixture import MixtureFit
from unmix.streaming.fit import Surveyed, seed_from
from unmix.streaming.numbers import Asked
from unmix.streaming.opening import open_table


def needs_measurements(options: Mapping[str, Any]) -> bool:
    """Return whether some keyword of `unmix.fit` is for measurements alone."""
    names = "errors", "resolution", "censored", "truncated"
    if any(options.get(name) is not None for name in names):
        return True
    return options.get("method") in METHODS or options.get("outliers") in ("background", "heavy")


def implies_gaussian(options: Mapping[str, Any]) -> bool:
    """Return whether some keyword makes a table of nothing but numbers Gaussian."""
    if any(isinstance(start, LatentClassFit) for start in listed(options.get("init"))):
        return False
    names = "covariance", "fixed", "init"
    return options.get("method") == "em" or any(options.get(name) is not None for name in names)


def family_of_starts(init: Any) -> Any:
    """Return the family of the first fit among the starts, unless it is Gaussian."""
    fits = (start for start in listed(init) if type(start) in (MixtureFit, LatentClassFit))
    return next((start.family for start in fits), None)


class Input(NamedTuple):
    account: Account  # with the used columns alone
    columns: Columns
    family: Any  # as the user named it for all the columns, if `families` is empty
    families: tuple[str, ...]  # of each used column, in a table of latent classes
    membership: Membership
    surveyed: Surveyed | None = None
    streamed_columns: tuple[int, ...] = ()  # the used ones, among those that a stream gives
    has_open_scales: bool = False  # of the measurements, in a table of latent classes


@dataclass(frozen=True)
class Reader:
    """The arguments of `unmix.fit` that bear on how its data are read."""

    family: Any
    sample_weight: Any
    gate: Any
    labels: Any
    errors: Any
    recording: Recording
    limits: Floats | None
    context: Mapping[str, Any]  # for a formula's code
    needs_measurements: bool  # some option is for them alone
    implies_gaussian: bool  # for a table of nothing but numbers

    @property
    def _open_family(self) -> Any:
        """The family by which columns are chosen. Any name of one takes them as measurements."""
        is_closed = self.needs_measurements and not is_by_column(self.family)
        return self.family or "gaussian" if is_closed else self.family

    def in_memory(self, data: Any) -> Input:
        known = read_known(data, self.sample_weight, self.gate, self.labels, self.context)
        (data, sides), stated = split_sides(known.data), None
        if self.errors is not None:
            data, stated = StatedErrors.split_from(data, self.errors)
        chosen = choose(data, self._open_family, known.sample_weight, self.implies_gaussian)
        account = self._measurements(chosen.data, known.sample_weight, sides)
        found = self._usable(known.added_to(account), chosen, known.membership)
        if not stated:
            return found
        account, columns = stated.attach(found.account, found.columns)
        return found._replace(account=account, columns=columns)

    def streamed(self, data: Any, rng: np.random.Generator, progress: Progress | None) -> Input:
        asked = Asked(
            self._open_family, self.gate, self.labels, self.implies_gaussian, self.context
        )
        stream, chosen, membership = open_table(data, self.sample_weight, asked, seed_from(rng))
        surveyed = Surveyed.of(stream.reporting(progress), rng)
        account = surveyed.account(self.recording)
        check_width(account.data.n_columns)
        if account.data.covariates is not None:
            account = account.without_missing()
        return self._usable(account, chosen, membership)._replace(surveyed=surveyed)

    def _measurements(self, data: Any, sample_weight: Any, sides: Ints | None) -> Account:
        """Return the rows, censored as was stated and as their cells' `sides` say."""
        if sides is None:
            return check_measurements(data, sample_weight, self.recording, self.limits)
        if self.limits is not None:
            raise InputError("Cells such as '<0.5' have their limits, so take no array of them.")
        censored = censored_argument(data.values[:, 0], sides, self.recording.censored)
        recording, limits = check_recording(None, censored, None)
        recording = replace(self.recording, censored=recording.censored)
        account = check_measurements(data, sample_weight, recording, limits)
        return account.noting(censoring_note(describe_column(data.names, 0), sides))

    def _usable(self, account: Account, chosen: Chosen, membership: Membership) -> Input:
        account = account.noting(*chosen.notes)
        if chosen.typed:
            account, typed = chosen.typed.keep_usable(account)
            kept = tuple(map(chosen.typed.columns.used.index, typed.columns.used))
            found = Input(account, typed.columns, None, typed.families, membership, None, kept)
            return found._replace(has_open_scales=typed.has_open_scales)
        family = chosen.family if is_by_column(self.family) else self.family
        account, columns = keep_usable_columns(account, family)
        return Input(account, columns, family, (), membership, None, columns.used)
