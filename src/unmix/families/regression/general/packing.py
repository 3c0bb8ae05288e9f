"""Rows and subjects as the kernels read them.

The columns are p predictors, the response, 1 for a row that is no padding, q terms with random
effects, the offset, the response's extra, and any covariates of a gate.

With subjects, the leading packs have one lane for each. They hold only the covariates and, in
place of the response and the 1, where that pack's visits begin and end. A later pack holds one
visit of each of the 16 subjects, who are sorted by size so that little of it is padding.
"""

from typing import NamedTuple

import numpy as np

from unmix.engine.protocol import Chunk
from unmix.numerics.arrays import Floats, Ints
from unmix.numerics.kernel import inline
from unmix.numerics.packs import LANES, aligned_zeros, pack_count, to_packs

PRESENT, EFFECTS = 1, 2  # columns, counted from the response's


class Visits(NamedTuple):
    x: Floats  # (packs, columns, LANES)


def pack_rows(columns: list[Floats], weights: Floats, covariates: Floats | None) -> Chunk:
    table = np.column_stack(columns if covariates is None else [*columns, covariates])
    return Chunk(Visits(to_packs(table)), to_packs(weights))


def pack_subjects(
    columns: list[Floats], sizes: Ints, weights: Floats, covariates: Floats | None
) -> Chunk:
    """Return the chunk of subjects with so many rows each, which the columns list in turn."""
    table, p = np.column_stack(columns), columns[0].shape[1]
    order, n_leading = np.argsort(-sizes, kind="stable"), pack_count(len(sizes))
    lengths = sizes[order[::LANES]]
    stops = n_leading + np.cumsum(lengths)
    width = table.shape[1]
    x = aligned_zeros(stops[-1], width + (0 if covariates is None else covariates.shape[1]), LANES)
    x[:n_leading, p, 0], x[:n_leading, p + 1, 0] = stops - lengths, stops
    if covariates is not None:
        x[:n_leading, width:] = to_packs(covariates[order])

    packs, lanes = np.divmod(np.argsort(order), LANES)
    shifts = (stops - lengths)[packs] - (np.cumsum(sizes) - sizes)
    x[np.arange(len(table)) + np.repeat(shifts, sizes), :width, np.repeat(lanes, sizes)] = table
    return Chunk(Visits(x), to_packs(weights[order]))


@inline
def visits_of(x: Floats, pack: int, p: int) -> tuple[int, int]:
    """Return where the visits of a pack of subjects begin and end."""
    return int(x[pack, p, 0]), int(x[pack, p + 1, 0])
