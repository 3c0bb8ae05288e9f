"""Basis pursuit denoising beside spgl1."""

import logging

import numpy as np
from spgl1 import spg_bpdn
from threadpoolctl import threadpool_limits

import unmix
from benchmarks.harness import duration, print_section, timed

# Rows, columns and nonzeros.
SHAPES = [(150, 100, 5), (500, 5_000, 25), (1_500, 20_000, 100)]
NOISE = 0.01


def compare(n_rows: int, n_columns: int, nonzeros: int) -> list[str]:
    rng = np.random.default_rng(n_rows)
    A = rng.standard_normal((n_rows, n_columns)) / np.sqrt(n_rows)
    planted = np.zeros(n_columns)
    planted[rng.choice(n_columns, nonzeros, replace=False)] = rng.standard_normal(nonzeros)
    noise = NOISE * rng.standard_normal(n_rows)
    b, radius = A @ planted + noise, float(np.linalg.norm(noise))
    peer_time, (peer, *_) = timed(lambda: spg_bpdn(A, b, radius), repeats=5)
    own_time, own = timed(lambda: unmix.basis_pursuit(A, b, radius), repeats=5)
    peer_residual = np.linalg.norm(A @ peer - b)
    # spgl1 stops near the radius, on either side. The fair rival is the optimum at its residual.
    level = unmix.basis_pursuit(A, b, peer_residual)
    return [
        f"{n_rows:,} x {n_columns:,}, {nonzeros}",
        duration(peer_time),
        duration(own_time),
        f"{peer_time / own_time:.1f}x",
        f"{peer_residual / radius:.6f} / {np.linalg.norm(A @ own.x - b) / radius:.6f}",
        f"{np.abs(peer).sum():.6f} / {own.l1_norm:.6f}",
        f"{level.l1_norm:.6f}",
        f"{own.gap / own.l1_norm:.0e}",
    ]


def main() -> None:
    logging.getLogger("spgl1").setLevel(logging.ERROR)
    with threadpool_limits(1):
        print_section(
            "Basis pursuit",
            f"Gaussian matrices with columns of about unit length, noise of sd {NOISE}, and the "
            "noise's length as the radius. Default settings, one core, the best of five runs. "
            "Pairs are spgl1 / unmix.",
            [
                "rows x columns, nonzeros",
                *["spgl1", "unmix", "speed", "residual over radius", "l1 norm"],
                *["unmix's l1 norm at spgl1's residual", "relative duality gap"],
            ],
            (compare(*shape) for shape in SHAPES),
        )


if __name__ == "__main__":
    main()
