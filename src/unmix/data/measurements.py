"""Check what `unmix.fit` is given: measurements or a histogram, and how they were recorded."""

from dataclasses import replace
from typing import Any

import numpy as np

from unmix.advice import spell
from unmix.data.account import Account
from unmix.data.arguments import check_positive, check_range
from unmix.data.bins import Bins
from unmix.data.columns import Columns, usable_columns
from unmix.data.observations import OPEN, Observations, Recording
from unmix.data.points import Points, as_points, check_finite
from unmix.data.relations import find_relations
from unmix.errors import InputError, RowError
from unmix.limits import MAX_COLUMNS
from unmix.numerics.arrays import Floats


def check_recording(
    resolution: Any, censored: Any, truncated: Any
) -> tuple[Recording, Floats | None]:
    """Return how values were recorded and, if `censored` has a limit for each row, those limits."""
    step = 0.0 if resolution is None else check_positive("resolution", resolution)
    is_by_row = (
        isinstance(censored, tuple | list) and len(censored) == 2 and any(map(np.ndim, censored))
    )
    limits = _check_limits(*censored) if is_by_row else None
    shared = OPEN if is_by_row else check_range("censored", censored)
    return Recording(step, shared, check_range("truncated", truncated)), limits


def _check_limits(low: Any, high: Any) -> Floats:
    ends = [
        as_points(np.atleast_1d(np.nan if end is None else end), "censored").values
        for end in (low, high)
    ]
    lengths = {len(end) for end in ends} - {1}
    if len(lengths) > 1 or any(end.shape[1] > 1 for end in ends):
        raise InputError("In censored=(low, high), each limit is one number, or one for every row.")
    limits = np.hstack(np.broadcast_arrays(*ends))
    limits = np.where(np.isnan(limits), OPEN, limits)
    if (crossed := limits[:, 0] >= limits[:, 1]).any():
        raise InputError(
            f"In censored, row {crossed.argmax()} has a lower limit at or above its upper."
        )
    return limits


def check_measurements(
    data: Any, sample_weight: Any, recording: Recording, limits: Floats | None = None
) -> Account:
    """Return the rows of an array, a data frame or a histogram."""
    if isinstance(data, Bins):
        if (
            sample_weight is not None
            or recording.resolution
            or recording.censored != OPEN
            or limits is not None
        ):
            raise InputError(
                "Bins have their counts and ends, so take no sample_weight, resolution or censored."
            )
        if len(data.edges) < 2:
            raise InputError("At least one bin must have two finite ends.")
        return Account(Observations.of_bins(data, recording))
    points = as_points(data)
    check_width(points.values.shape[1])
    if limits is not None and len(limits) != len(points.values):
        raise InputError(
            f"censored has {len(limits):,} limits, but data has {len(points.values):,} rows."
        )
    rows = Observations(points.values, limits=limits, names=points.names, recording=recording)
    account = Account.weighted(rows, sample_weight)
    check_finite(points, ends=account.data.extremes if len(account.data) == len(rows) else None)
    return account


def check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError(f"data has {n_columns:,} columns, above the limit of {MAX_COLUMNS:,}.")


def keep_usable_columns(account: Account, family: Any) -> tuple[Account, Columns]:
    """Return the rows with the columns that can be fitted by the family of this name, and which."""
    data = account.data
    if data.bins is not None:
        return account, Columns(1, None, (0,))
    d, is_gaussian = data.values.shape[1], family is None or str(family).lower() == "gaussian"
    used, notes = usable_columns(Points(data.values, data.names), for_gaussians=is_gaussian)
    relations = find_relations(data.values, used)
    if len(used) < d:
        account = replace(account, data=replace(data, values=data.values[:, used], names=None))
    if not data.is_exact:
        _check_recorded(account)
    return account.noting(*notes), Columns(d, data.names, tuple(used), relations)


def _check_recorded(account: Account) -> None:
    data, (low, high) = account.data, account.data.recording.truncated
    if (d := data.values.shape[1]) > 1:
        options = f"{spell(resolution=...)}, {spell(censored=...)} and {spell(truncated=...)}"
        raise InputError(f"{options} are for one column, not {d}.")
    if (outside := np.flatnonzero((data.y < low) | (data.y > high))).size:
        raise RowError(
            "",
            int(account.numbers_of(outside)[0]),
            f" is {data.y[outside[0]]:g}, outside {spell(truncated=(low, high))} where nothing can "
            "have been recorded.",
        )
    lower, upper = data.censoring
    if not ((data.y > lower) & (data.y < upper)).any():
        raise InputError("Every value lies at or past its limits of censoring.")
