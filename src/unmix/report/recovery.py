"""What a report says about vectors recovered from queries."""

from functools import partial

import numpy as np

from unmix.report.content import Content, Grid, Picture, counted, number
from unmix.results.recovery import Recovery


def describe_recovery(found: Recovery) -> Content:
    sizes = ", ".join(f"{count:,}" for count in np.count_nonzero(found.coef, axis=1))
    finding = [
        f"The replies came from {counted(found.n_components, 'vector')} of "
        f"{counted(found.coef.shape[1], 'feature')}. Nonzero entries found: {sizes}.",
        f"With 95% confidence, no vector lies further than {number(found.error_bound)} from the "
        "true one, in Euclidean distance. That bounds the error of each single entry too."
        if np.isfinite(found.error_bound)
        else "The replies are too few to put a bound on the error.",
    ]
    if found.status != "converged":
        finding.append(f"The goal was not met: the run ended with the status “{found.status}”.")
    pictures = [Picture("The nonzero entries of each vector.", found.plot)]
    if len(found.history_replies) > 1:
        pictures.append(
            Picture("The error bound as replies came in.", partial(found.plot, "bound"))
        )
    diagnostics = [
        ("Status", found.status),
        ("Method", found.method),
        ("Noise standard deviation", number(found.sigma)),
        ("Signal-to-noise ratio", number(found.snr)),
        *((f"Replies spent on {stage}", f"{count:,}") for stage, count in found.stages.items()),
    ]
    return Content(
        title=f"{counted(found.n_components, 'sparse vector')} from {found.n_queries:,} replies",
        finding=finding,
        estimates=[_entries(found)],
        pictures=pictures,
        diagnostics=[Grid("The run", (), diagnostics)],
        notes=found.notes,
    )


def _entries(found: Recovery) -> Grid:
    features = np.flatnonzero(found.coef.any(axis=0))
    largest_first = features[np.argsort(-np.abs(found.coef[:, features]).max(axis=0))]
    return Grid(
        f"Entries, largest first, each within ±{number(found.error_bound)}",
        ["feature", *(f"vector {j} ({weight:.0%})" for j, weight in enumerate(found.weights))],
        [[i, *(number(v, found.error_bound) for v in found.coef[:, i])] for i in largest_first],
    )
