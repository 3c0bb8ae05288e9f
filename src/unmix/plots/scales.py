"""Choose between a plain axis and a logarithmic one."""

import math
from typing import NamedTuple

import numpy as np

from unmix.data.observations import Observations
from unmix.errors import InputError
from unmix.families.measured import MeasuredModel
from unmix.numerics.arrays import Floats

_TAIL = 1e-3  # of a component, at each end, that an axis need not show
_GAIN = 1.8  # in the width of the narrowest component, which a log axis must bring
_LEAST_RATIO = 20  # between the ends of a log axis
_NO_WIDTH = 1e-4  # of the axis: a pile-up's, on any scale


class Ruler(NamedTuple):
    """The places of values along an axis. On a log axis, a density is per factor of ten."""

    is_log: bool

    @classmethod
    def of(
        cls, model: MeasuredModel, column: int, data: Observations | None, log: bool | None
    ) -> "Ruler":
        """Return the ruler that `log` asks for or, if it is None, that the data call for."""
        model = model.as_measured
        can_be = not model.is_discrete and _can_be_logged(model, column, data)
        if log and not can_be:
            raise InputError("A log axis needs measurements that are all above zero.")
        return cls(can_be and _calls_for_logs(model, column, data) if log is None else bool(log))

    def to(self, values: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log10(np.maximum(values, 0.0)) if self.is_log else values

    def back(self, places: Floats) -> Floats:
        return 10.0**places if self.is_log else places

    def stretch(self, values: Floats) -> Floats | float:
        """Return what turns a density of the values into one along the ruler."""
        return values * math.log(10) if self.is_log else 1.0


def _can_be_logged(model: MeasuredModel, column: int, data: Observations | None) -> bool:
    """Return whether all that there is to draw lies above zero."""
    if data is None or (data.y <= data.censoring[0]).any():  # only the model knows how low
        return bool(model.in_column(column).ppf(_TAIL).min() > 0)
    return bool(np.nanmin(data.values[:, column]) > 0)


def _calls_for_logs(model: MeasuredModel, column: int, data: Observations | None) -> bool:
    """Return whether a plain axis would squeeze some component that a log axis shows well."""
    ends = model.in_column(column).ppf(np.array([[_TAIL], [0.25], [0.75], [1 - _TAIL]]))
    if data is not None:
        ends = np.clip(ends, np.nanmin(data.values[:, column]), np.nanmax(data.values[:, column]))
    if ends.max() < _LEAST_RATIO * ends.min():
        return False
    plain, logged = ((own[2] - own[1]) / (np.ptp(own) or 1.0) for own in (ends, np.log(ends)))
    has_width = np.maximum(plain, logged) > _NO_WIDTH
    return bool(has_width.any() and logged[has_width].min() > _GAIN * plain[has_width].min())
