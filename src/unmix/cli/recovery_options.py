"""The options that `unmix recover` and `unmix experiment new` share."""

from dataclasses import dataclass
from typing import Annotated, Any

from unmix.cli.options import Seed, flag, option
from unmix.errors import InputError

FEATURES = option("--features -n", "N", "The length of each vector.")


@dataclass(frozen=True)
class RecoveryOptions:
    n_components: Annotated[
        str, option("--components -k", "N", "The number of vectors, or auto.")
    ] = "2"
    sparsity: Annotated[
        int | None, option("--sparsity", "N", "The most nonzeros in a vector, if known.")
    ] = None
    sigma: Annotated[float | None, option("--sigma", "SD", "Of the noise, if known.")] = None
    budget: Annotated[int | None, option("--budget", "N", "The most replies to spend.")] = None
    tol: Annotated[float | None, option("--tol", "X", "The l2 error that is small enough.")] = None
    queries: Annotated[
        str, option("--queries", "LIMIT", "What a query may be: norm, box or binary.")
    ] = "norm"
    method: Annotated[str, option("--method", "NAME", "adaptive or mazumdar-pal.")] = "adaptive"
    n_rows: Annotated[
        int | None, option("--rows", "N", "mazumdar-pal: the number of Gaussian queries.")
    ] = None
    repeats: Annotated[
        int | None, option("--repeats", "N", "mazumdar-pal: the replies to each query.")
    ] = None
    failure_probability: Annotated[
        float | None, option("--failure-probability", "P", "mazumdar-pal: sets the batch sizes.")
    ] = None
    polish: Annotated[bool, flag("--polish", "mazumdar-pal: finish with pooled EM.")] = False
    rng: Seed = 0

    def keywords(self) -> dict[str, Any]:
        text = self.n_components
        try:
            return vars(self) | {"n_components": None if text == "auto" else int(text)}
        except ValueError:
            raise InputError(f"-k must be a whole number or auto, not {text!r}.") from None
