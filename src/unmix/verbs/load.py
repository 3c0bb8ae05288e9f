"""`unmix.load`."""

import os
from typing import Any

from unmix.errors import InputError
from unmix.families.independent import family as independent
from unmix.families.registry import is_known
from unmix.results.base import Result
from unmix.results.basis_pursuit import SparseSolution
from unmix.results.classes import LatentClassFit
from unmix.results.comparison import Comparison
from unmix.results.component_test import ComponentTest
from unmix.results.goodness_of_fit import GoodnessOfFit
from unmix.results.many import FailedFit, ManyFits
from unmix.results.mixture import MixtureFit
from unmix.results.recovery import Recovery
from unmix.results.recovery_plan import RecoveryPlan
from unmix.results.regression import RegressionFit
from unmix.results.sample_plan import SamplePlan
from unmix.storage.document import read_document

_CLASSES: dict[str, type[Result]] = {
    result._kind: result
    for result in (
        *(MixtureFit, ManyFits, FailedFit, Recovery, RecoveryPlan, ComponentTest),
        *(GoodnessOfFit, Comparison, SamplePlan, SparseSolution),
    )
}
_FITS: dict[Any, type[Result]] = {
    "regression": RegressionFit,
    **dict.fromkeys(independent.NAMES, LatentClassFit),
}


def load(path: str | os.PathLike[str]) -> Any:
    """Read a result that was written by its `save` method or by ``--save``.

    Parameters
    ----------
    path : str or path-like
        The JSON file. Nothing in it is ever run.

    Returns
    -------
    Result
        Equal to the one that was saved, but without the data it was fitted to.

    Raises
    ------
    InputError
        If the file is damaged, is not a saved result, or comes from a newer unmix.
    """
    kind, record = read_document(path)
    family = record["family"]["name"] if "family" in record else None
    own_class = _FITS.get(family) if kind == "fit" else None
    if not (family is None or own_class or is_known(family)):
        raise InputError(
            f"{path} is a fit of the family {family!r}, which this unmix lacks. If it is a "
            "distribution of your own, register it first."
        )
    try:
        result = (own_class or _CLASSES[kind])._from_record(record)
        # These read the fields together, so fail if they do not belong together.
        result.summary()
        for name in result.derived:
            getattr(result, name)
    except Exception as error:
        raise InputError(f"{path} is damaged: its parts do not make a result.") from error
    return result
