"""`unmix recover`."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from unmix.cli.console import say, working
from unmix.cli.options import flag, option
from unmix.cli.output import Output, check_targets
from unmix.cli.recovery_options import QueryOptions, RecoveryOptions
from unmix.errors import InputError

if TYPE_CHECKING:
    from unmix.results.recovery import Recovery

Simulate = Annotated[
    bool,
    flag(
        "--simulate",
        "Hide random vectors and recover them: by default 2, of 100 features with 5 nonzeros, "
        "under noise of sigma 1.",
    ),
]
Command = Annotated[
    str | None,
    option(
        "--oracle",
        "COMMAND",
        "A program, run without a shell, that reads a query a line (numbers separated by "
        "spaces) and prints a reply a line.",
    ),
]
Timeout = Annotated[float, option("--timeout", "SECONDS", "How long to wait for each reply.")]
JournalFile = Annotated[
    Path | None,
    option("--journal", "FILE", "Keep every reply here, and go on from those it holds."),
]


def recover(
    *,
    simulate: Simulate = False,
    oracle: Command = None,
    bench: QueryOptions,
    options: RecoveryOptions,
    timeout: Timeout = 60,
    journal: JournalFile = None,
    output: Output,
) -> None:
    """Recover sparse vectors by querying a program or a simulation."""
    if simulate == (oracle is not None):
        raise InputError("Give either --simulate or --oracle COMMAND.")
    output.check()
    check_targets(others=[journal, *output.files], inputs=bench.files)
    keywords = options.keywords() | bench.keywords(100 if simulate else None) | {"journal": journal}
    try:
        with working("Querying") as progress:
            keywords["progress"] = progress
            found = _simulate(keywords) if oracle is None else _query(oracle, timeout, keywords)
    except KeyboardInterrupt:
        if journal:
            say(f"Stopped. The replies so far are in {journal}; the same command goes on.")
        raise
    output.deliver(found)


def _query(command: str, timeout: float, keywords: dict[str, Any]) -> "Recovery":
    from unmix.queries.command import CommandOracle
    from unmix.verbs.recover import recover

    with CommandOracle(command, timeout) as oracle:
        return recover(oracle, **keywords)


def _simulate(keywords: dict[str, Any]) -> "Recovery":
    from unmix.queries.oracles import SimulatedOracle, plant_vectors
    from unmix.verbs.recover import recover

    if keywords["response"] not in (None, "linear"):
        raise InputError("--simulate gives linear replies. For others, see unmix experiment plan.")
    n_features = keywords["n_features"]
    standard = {"sparsity": min(5, n_features), "sigma": 1.0}
    keywords |= {name: value for name, value in standard.items() if keywords[name] is None}
    count = 2 if keywords["n_components"] is None else keywords["n_components"]
    # Seeds apart from the strategy's, whose queries must know nothing of the vectors.
    vector_seed, noise_seed = keywords["rng"] + 2**64, keywords["rng"] + 2**65
    truth = plant_vectors(n_features, count, keywords["sparsity"], vector_seed)
    found = recover(SimulatedOracle(truth, keywords["sigma"], rng=noise_seed), **keywords)
    return dataclasses.replace(found, truth=truth)
