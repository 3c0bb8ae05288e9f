"""What a report says about vectors recovered from queries."""

from functools import partial

import numpy as np

from unmix.report.content import Content, Grid, Picture, counted, number
from unmix.results.recovery import DOUBTFUL, Recovery


def describe_recovery(found: Recovery) -> Content:
    sizes = ", ".join(f"{count:,}" for count in np.count_nonzero(found.coef, axis=1))
    finding = [
        f"The replies came from {counted(found.n_components, 'vector')} of "
        f"{counted(found.coef.shape[1], 'feature')}. Nonzero entries found: {sizes}.",
        f"With 95% confidence, no vector lies further than {number(found.error_bound)} from the "
        "true one, in Euclidean distance. That bounds the error of each single entry too."
        if np.isfinite(found.error_bound)
        else "The replies put no bound on the error. The notes say why.",
    ]
    if found.status != "converged":
        finding.append(f"The goal was not met: the run ended with the status “{found.status}”.")
    pictures = [
        Picture(
            "The entries of each vector. One that may be zero shows its chance not to be.",
            found.plot,
        )
    ]
    if len(found.history_replies) > 1:
        pictures.append(
            Picture("The error bound as replies came in.", partial(found.plot, "bound"))
        )
    diagnostics = [
        ("Status", found.status),
        ("Method", found.method),
        ("Replies read as", found.response),
        ("Noise standard deviation", number(found.sigma)),
        ("Signal-to-noise ratio", number(found.snr)),
        *((f"Replies spent on {stage}", f"{count:,}") for stage, count in found.stages.items()),
    ]
    return Content(
        title=f"{counted(found.n_components, 'sparse vector')} from {found.n_queries:,} replies",
        finding=finding,
        estimates=_entries(found),
        pictures=pictures,
        diagnostics=[Grid("The run", (), diagnostics)],
        notes=found.notes,
    )


def _entries(found: Recovery) -> list[Grid]:
    """Return a table for each vector: its baseline, and its entries that may not be zero."""
    table = found.intervals()
    table = table[table["inclusion"] > DOUBTFUL]
    grids = []
    for k, weight in enumerate(found.weights):
        own = table[table["component"] == k]
        order = np.lexsort((-own["estimate"].abs(), own["parameter"] != "intercept"))
        rows = [
            [
                "baseline" if row.parameter == "intercept" else row.parameter,
                *(number(value, row.se) for value in (row.estimate, row.lower, row.upper)),
                f"{row.inclusion:.0%}",
            ]
            for row in own.iloc[order].itertuples()
        ]
        caption = f"Vector {k}, which gives {weight:.0%} of the replies, with 95% intervals"
        grids.append(Grid(caption, ["feature", "estimate", "from", "to", "chance not zero"], rows))
    return grids
