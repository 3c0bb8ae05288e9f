"""`unmix experiment plan`."""

from typing import Annotated

import unmix
from unmix.cli.console import show, show_json, working
from unmix.cli.options import Json, Seed, numbers, option
from unmix.cli.recovery_options import QueryOptions, Tolerance, pair


def plan(
    *,
    bench: QueryOptions,
    n_components: Annotated[int, option("--components -k", "N", "The number of vectors.")] = 2,
    sparsity: Annotated[int, option("--sparsity", "N", "The nonzeros in each vector.")],
    sigma: Annotated[float, option("--sigma", "SD", "Of the noise.")],
    tol: Tolerance = None,
    effects: Annotated[
        str, option("--effects", "LEAST,MOST", "How far a feature that acts can move the signal.")
    ] = "0.5,2",
    weights: Annotated[
        str | None, option("--weights", "A,B,...", "How often each vector answers.")
    ] = None,
    baseline: Annotated[float, option("--baseline", "X", "The signal at rest.")] = 0.0,
    response: Annotated[
        str, option("--response", "KIND", "linear, saturating, rating or yes-no.")
    ] = "linear",
    reply_range: Annotated[
        str | None, option("--reply-range", "LOW,HIGH", "The plateaus, or the ends of the scale.")
    ] = None,
    batch_size: Annotated[
        list[int] | None, option("--batch-size", "N", "The queries in a round; may be repeated.")
    ] = None,
    budget: Annotated[int, option("--budget", "N", "Where a simulated study gives up.")] = 10_000,
    n_studies: Annotated[
        int, option("--studies", "N", "Simulated studies for each batch size.")
    ] = 10,
    rng: Seed = 0,
    as_json: Json = False,
) -> None:
    """Forecast, by simulation, the replies and rounds that a goal needs."""
    features = bench.keywords()
    with working("Simulating") as progress:
        forecast = unmix.plan_recovery(
            features["n_features"],
            n_components,
            sparsity=sparsity,
            sigma=sigma,
            tol=tol,
            effects=pair("--effects", effects),
            weights=numbers("--weights", weights) if weights else None,  # type: ignore[arg-type]
            queries=features["queries"],
            baseline=baseline,
            response=response,
            reply_range=pair("--reply-range", reply_range) if reply_range else None,
            batch_size=batch_size or None,
            budget=budget,
            n_studies=n_studies,
            rng=rng,
            progress=progress,
        )
    if as_json:
        show_json(forecast)
    else:
        show(forecast.summary())
