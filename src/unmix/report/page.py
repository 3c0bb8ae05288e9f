"""Turn a result into a page."""

import base64
import os
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from unmix.errors import InputError
from unmix.plots.canvas import render
from unmix.progress import reporting
from unmix.report.content import Content, Picture
from unmix.report.evidence import Evidence
from unmix.report.fits import describe_mixture, describe_regression
from unmix.report.recovery import describe_recovery
from unmix.results.base import Result
from unmix.results.mixture import MixtureFit
from unmix.results.recovery import Recovery
from unmix.results.regression import RegressionFit
from unmix.storage.atomic import write_atomically
from unmix.version import __version__

_MOST_ROWS = 400  # of one table


@reporting(None, "Writing the report")
def write_report(
    result: Result,
    path: str | os.PathLike[str],
    *,
    command: str = "",
    evidence: Evidence | None = None,
    relate: Any = None,
) -> None:
    """Write one HTML page, with no outside files, that explains a result.

    Parameters
    ----------
    result : Result
        From `fit`, `regress` or `recover`.
    path : str or path-like
    command : str
        How to reproduce the result, shown at the foot of the page.
    evidence : Evidence, optional
        Intervals and a test already at hand. By default, 95% intervals are found.
    relate : dict or data frame, optional
        Outcomes to compare across a fit's groups, by name, as `Fit.relate` does.
    """
    if relate is not None:
        if not isinstance(result, MixtureFit | RegressionFit):
            raise InputError(f"A {type(result).__name__} has no groups to relate outcomes to.")
        evidence = (evidence or Evidence.of(result)).relating(result, dict(relate))
    content = _describe(result, evidence)
    templates = Environment(
        loader=PackageLoader("unmix.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("page.html").render(
        vars(content),
        images=[(picture.caption, _as_png(picture)) for picture in content.pictures],
        command=command,
        version=__version__,
        most_rows=_MOST_ROWS,
    )
    write_atomically(path, page.encode(errors="replace"))


def _describe(result: Result, evidence: Evidence | None) -> Content:
    if isinstance(result, MixtureFit):
        return describe_mixture(result, evidence or Evidence.of(result))
    if isinstance(result, RegressionFit):
        return describe_regression(result, evidence or Evidence.of(result))
    if isinstance(result, Recovery):
        return describe_recovery(result)
    raise InputError(f"There is no report for a {type(result).__name__}.")


def _as_png(picture: Picture) -> str:
    return base64.b64encode(render(picture.draw, "png", dpi=200)).decode()
