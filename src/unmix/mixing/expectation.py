"""The one E-step: a family's log-densities plus the mixing's log-weights give responsibilities."""

import math
from typing import Any

from unmix.engine.layout import AMBIGUITY, BACKGROUND_COUNT, COUNT, LOGLIK, TOTAL_WEIGHT
from unmix.engine.protocol import Rows
from unmix.mixing.components import Workspace, add_block_sums, score_block
from unmix.numerics.arrays import Floats
from unmix.numerics.blocks import BLOCK
from unmix.numerics.elementary import exp, log
from unmix.numerics.interrupts import checkpoint
from unmix.numerics.kernel import dispatched, inline, inner
from unmix.numerics.matrices import copy
from unmix.numerics.packs import Pack, add_lanes, broadcast, if_less, load, store


@dispatched
def add_log_weights(model: Any, x: Floats, scores: Floats, scratch: Any) -> None:
    """Add -2 times the part of each log-weight that varies by row to a block's scores."""
    raise NotImplementedError


@dispatched
def add_mixing_sums(model: Any, x: Floats, responsibilities: Floats, scratch: Any) -> None:
    """Take the sums from which the mixing is updated, if counts are not enough."""
    raise NotImplementedError


@inline
def expect(
    model: Any,
    rows: Rows,
    weights: Floats,
    theta: Floats,
    summary: Floats,
    work: Workspace,
    scratch: Any,
) -> None:
    """Add rows to a summary. Theta, the summary and `work` are the components' own parts."""
    components, offsets = model.components, work.offsets[1]
    start = 0
    while start < len(weights):
        checkpoint()
        copy(work.offsets[0], offsets)
        limit = min(start + BLOCK, len(weights))
        stop, known = score_block(rows, start, limit, weights, components, theta, work)
        if model.background > -math.inf:  # it is uniform in the known columns alone
            offsets[-1] -= model.background * (1 - known)
        add_log_weights(model, rows.x[start:stop], work.scores, scratch)
        assign_block(work.scores, weights[start:stop], offsets, summary)
        add_mixing_sums(model, rows.x[start:stop], work.scores, scratch)
        add_block_sums(rows, start, weights[start:stop], components, theta, summary, work)
        start = stop


@inline
def relative_densities(scores: Floats, pack: int, offsets: Floats) -> tuple[Pack, Pack]:
    """Turn a pack's scores into weighted densities, in units of the largest, the background's last.

    Returns the logarithm of that unit, and their sum.
    """
    k = len(offsets) - 1
    top = broadcast(offsets[k])
    for j in range(k):
        density = offsets[j] - 0.5 * load(scores, (j, pack))
        store(scores, (j, pack), density)
        top = if_less(top, density, density, top)
    total = broadcast(0.0)
    store(scores, (k, pack), broadcast(offsets[k]))
    for j in range(k + 1 if offsets[k] > -math.inf else k):
        relative = exp(load(scores, (j, pack)) - top)
        store(scores, (j, pack), relative)
        total += relative
    return top, total


@inner
def assign_block(scores: Floats, weights: Floats, offsets: Floats, summary: Floats) -> None:
    """Turn a block's scores into responsibilities, each times its row's weight.

    Adds the log-likelihood and the counts to the summary.
    """
    k = len(offsets) - 1
    has_background = offsets[k] > -math.inf
    labelled = ambiguity = total_weight = background = broadcast(0.0)
    for pack in range(len(weights)):
        weight = load(weights, pack)
        top, total = relative_densities(scores, pack, offsets)
        labelled += weight * top
        ambiguity += weight * log(total)
        total_weight += weight
        scale = weight / total
        if has_background:
            background += scale * load(scores, (k, pack))
        store(scores, (k, pack), scale)
    summary[LOGLIK] += add_lanes(labelled + ambiguity)
    summary[AMBIGUITY] += add_lanes(ambiguity)
    summary[TOTAL_WEIGHT] += add_lanes(total_weight)
    summary[BACKGROUND_COUNT] += add_lanes(background)

    for j in range(k):
        count = broadcast(0.0)
        for pack in range(len(weights)):
            responsibility = load(scores, (j, pack)) * load(scores, (k, pack))
            count += responsibility
            store(scores, (j, pack), responsibility)
        summary[j][COUNT] += add_lanes(count)
