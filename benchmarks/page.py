"""Run the benchmarks, each in a process of its own, and write docs/benchmarks.md."""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
DATA = "DATA"  # stands for the folder of real data sets

# In the order of the page: the headline comparisons, then the detail.
COMMANDS = {
    "groups": [DATA],
    "gamma_mixture": [],
    "reference_fits": [DATA],
    "large_fits": [],
    "selection": [DATA],
    "latent_classes": [DATA],
    "regression": [DATA],
    "laws": [DATA],
    "law_choice": [],
    "adaptive_recovery": ["--trials", "40"],
    "many_fits": [],
    "scale": ["--rows", "100000000"],
    "inference": [DATA, "--trials", "1000"],
    "relating": [],
    "em_pass": [],
    "growth": [],
    "open_choice": ["--wide", "6", "--seed", "2027"],
    "ablation": [],
    "sparse_regression": [],
    "published_recovery": [],
    "laboratory_recovery": ["--trials", "40"],
    "basis_pursuit": [],
    "moment_methods": [],
    "moment_starts": [],
    "files": [],
    "interfaces": [],
    "interrupts": [],
}
# These hold a current OpenBLAS to an older processor's kernels, which would slow the peers.
_HANDICAPS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "OPENBLAS_NUM_THREADS")
_MARK = re.compile(r"^<!-- (\w+) -->\n", re.MULTILINE)


def run(name: str, data: Path) -> str:
    arguments = [str(data) if word == DATA else word for word in COMMANDS[name]]
    environment = {key: value for key, value in os.environ.items() if key not in _HANDICAPS}
    command = [sys.executable, "-m", f"benchmarks.{name}", *arguments]
    done = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True)
    shown = " ".join(["python -m", f"benchmarks.{name}", *COMMANDS[name]])
    return f"{done.stdout.strip()}\n\nCommand: `{shown}`\n\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder with reference.json and its CSV files")
    parser.add_argument("only", nargs="*", help=f"any of {', '.join(COMMANDS)}; by default, all")
    options = parser.parse_args()
    for name in options.only or COMMANDS:
        print(f"Running {name}", file=sys.stderr)
        section = run(name, options.data)
        preface, *rest = _MARK.split(PAGE.read_text())
        sections = dict(zip(rest[::2], rest[1::2], strict=True)) | {name: section}
        kept = (f"<!-- {own} -->\n{sections[own]}" for own in COMMANDS if own in sections)
        PAGE.write_text(preface + "".join(kept))


if __name__ == "__main__":
    main()
