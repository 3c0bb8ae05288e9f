"""A large mixture of gammas, beside pomegranate."""

import numpy as np
import torch
from pomegranate.distributions import Gamma
from pomegranate.gmm import GeneralMixtureModel

import unmix
from benchmarks.harness import duration, print_section, timed


def main() -> None:
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 100_000, p=[0.5, 0.3, 0.2])
    x = rng.gamma(np.array([3, 15, 40])[labels], np.array([1, 0.8, 0.7])[labels])
    column = torch.tensor(x[:, None])
    ours, fit = timed(lambda: unmix.fit(x, 3, family="gamma", covariance="full"), 5)
    theirs, peer = timed(
        lambda: GeneralMixtureModel([Gamma() for _ in range(3)], random_state=0).fit(column), 5
    )
    lead = fit.loglik - float(peer.log_probability(column).double().sum())
    print_section(
        "A named family",
        "Three gammas in 100,000 values: the whole search against pomegranate's one start.",
        ["unmix", "pomegranate", "ratio", "status", "lead in log-likelihood"],
        [[duration(ours), duration(theirs), f"{theirs / ours:.1f}x", fit.status, f"{lead:.2f}"]],
    )


if __name__ == "__main__":
    main()
