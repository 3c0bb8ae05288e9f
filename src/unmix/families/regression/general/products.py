"""The sums of the one weighted least-squares step."""

from unmix.families.regression.general.compiled import CURVATURES, SLOPES
from unmix.families.regression.general.model import STAGE, Laws
from unmix.families.regression.rows import add_nonzero_products
from unmix.mixing.components import Workspace
from unmix.numerics.arrays import Floats
from unmix.numerics.blocks import add_scatter, copy_columns
from unmix.numerics.kernel import inner
from unmix.numerics.packs import load, store

RESIDUALS, WEIGHTS = SLOPES, CURVATURES  # the layers of a response's block that then hold them


@inner
def add_products(x: Floats, model: Laws, summary: Floats, j: int, work: Workspace) -> None:
    """Add to a law's sums the products of these rows, with the block's residuals and weights."""
    p, block = model.n_predictors, work.scores[model.n_components + 1 :]
    if model.mostly_zeros:
        weights, residuals = block[WEIGHTS : WEIGHTS + 1], block[RESIDUALS:]
        add_nonzero_products(x, p, weights, residuals, work.matrices[0], summary[j:])
        return
    staged = work.packs[STAGE, : len(x), : p + 1]
    copy_columns(x, 0, p, staged)
    for pack in range(len(x)):
        store(staged, (pack, p), load(block, (RESIDUALS, pack)))
    add_scatter(staged, block[WEIGHTS], work.factors[0, 0], work.packs, summary[j, : p + 2])
