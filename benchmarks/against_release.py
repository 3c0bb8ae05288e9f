"""This checkout beside another: the best fits that each reaches, its default answers, and speed.

Each version lives in a process of its own. They take turns, call by call, so that a drift in the
machine's speed falls on both.
"""

import argparse
import functools
import json
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import unmix
from benchmarks.harness import duration, print_section, timed
from benchmarks.pinned_calls import SECTIONS, reference_cases

ROOT = Path(__file__).parents[1]
WITHIN = 0.1  # of the best log-likelihood
_TURN = 0.1  # seconds; a quicker call is repeated within its turn


class Outcome(NamedTuple):
    seconds: float = float("nan")
    n_components: int | None = None
    status: str = ""
    loglik: float = float("nan")
    n_set_aside: int = 0


def serve(folder: Path, source: Path) -> None:
    """Answer each line of input, which names a call, with a line that gives its outcome."""
    if not Path(unmix.__file__).is_relative_to(source):
        sys.exit(f"{source} holds no unmix.")
    warnings.simplefilter("ignore", unmix.FitWarning)
    with tempfile.TemporaryDirectory() as scratch:

        @functools.lru_cache(maxsize=1)
        def prepared(section: str, name: str) -> Any:
            call = SECTIONS[section](folder, Path(scratch))[name]()
            call()  # to compile it
            return call

        for line in sys.stdin:
            section, name, options = json.loads(line)
            try:
                with redirect_stdout(sys.stderr):
                    call = functools.partial(prepared(section, name), **options)
                    seconds, result = timed(call, 1)
                    if section == "speed":
                        seconds = min(seconds, timed(call, int(_TURN / seconds))[0])
                    outcome = outcome_of(seconds, result)
            except Exception as error:  # one broken call should not hide the rest
                outcome = Outcome(status=f"**{type(error).__name__}**")
                print(f"{name}, under {source}: {error!r}", file=sys.stderr)
            print(json.dumps(outcome), flush=True)


def outcome_of(seconds: float, result: Any) -> Outcome:
    if not isinstance(result, unmix.GaussianFit | unmix.RegressionFit):
        return Outcome(seconds)
    return Outcome(
        seconds, result.n_components, result.status, result.loglik, len(result.set_aside)
    )


@contextmanager
def started(folder: Path, source: Path) -> Iterator[subprocess.Popen]:
    command = [sys.executable, "-m", __spec__.name, str(folder), str(source), "--serve"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = os.environ | {"PYTHONPATH": str(source)}
    with subprocess.Popen(command, cwd=ROOT, env=environment, **pipes) as process:
        yield process


class Pair(NamedTuple):
    folder: Path
    processes: list[subprocess.Popen]  # the release's, then this checkout's
    matching: str

    def run(self, section: str, turns: Iterable[dict]) -> Iterator[tuple[str, list, list]]:
        """Yield each call's name, and each version's outcomes with each turn's options."""
        turns = list(turns)
        for name in SECTIONS[section](self.folder, Path()):
            if self.matching in name:
                outcomes = [
                    [ask(own, section, name, turn) for own in self.processes] for turn in turns
                ]
                yield name, *map(list, zip(*outcomes, strict=True))


def ask(process: subprocess.Popen, *request: Any) -> Outcome:
    print(json.dumps(request), file=process.stdin, flush=True)
    if not (line := process.stdout.readline()):
        sys.exit(f"The process for {process.args[4]} has stopped.")
    return Outcome(*json.loads(line))


def times(before: float, after: float) -> list[str]:
    return [duration(before), duration(after), f"{after / before:.2f}"]


def compare_reference(pair: Pair, seeds: int) -> None:
    cases, totals = reference_cases(pair.folder), []

    def cells(shares: list[float], seconds: list[float]) -> list[str]:
        mark = "worse" if shares[1] < shares[0] else ""
        return [*(f"{share:.1%}" for share in shares), mark, *times(*seconds)]

    def rows() -> Iterator[list[str]]:
        for name, *sides in pair.run("reference", ({"rng": seed} for seed in range(seeds))):
            bar = cases[name]["best_loglik"] - WITHIN
            shares = [
                sum(o.loglik > bar and not o.n_set_aside for o in own) / seeds for own in sides
            ]
            seconds = [sum(o.seconds for o in own) / seeds for own in sides]
            totals.append(shares + seconds)
            yield [name, *cells(shares, seconds)]
        if sums := [sum(column) for column in zip(*totals, strict=True)]:
            yield ["**all**", *cells([share / len(totals) for share in sums[:2]], sums[2:])]

    print_section(
        "Reference cases",
        f"The share of {seeds} seeds within {WITHIN} of the best known log-likelihood, with no row "
        "set aside, and their mean time.",
        ["case", "release", "this", "", "release", "this", "ratio"],
        rows(),
    )


def compare_defaults(pair: Pair) -> None:
    def answer(outcome: Outcome) -> str:
        aside = f", {outcome.n_set_aside} aside" if outcome.n_set_aside else ""
        return f"{outcome.n_components}, {outcome.status}, {outcome.loglik:.2f}{aside}"

    def rows() -> Iterator[list[str]]:
        for name, [before], [after] in pair.run("defaults", [{}]):
            mark = "" if answer(before) == answer(after) else "differs"
            yield [name, answer(before), answer(after), mark, *times(before.seconds, after.seconds)]

    print_section(
        "Default calls",
        "The count, status and log-likelihood, with nothing given but the data.",
        ["table", "release", "this", "", "release", "this", "ratio"],
        rows(),
    )


def compare_speed(pair: Pair, turns: int) -> None:
    def rows() -> Iterator[list[str]]:
        ratios = []
        for name, *sides in pair.run("speed", [{}] * turns):
            before, after = (min(own, key=lambda outcome: outcome.seconds) for own in sides)
            gain = f"{after.loglik - before.loglik:+.2f}" if after.n_components else after.status
            ratios.append(after.seconds / before.seconds)
            yield [name, *times(before.seconds, after.seconds), gain]
        if ratios:
            yield ["**geometric mean**", "", "", f"{geometric_mean(ratios):.2f}", ""]

    print_section(
        "Speed",
        f"The best wall time of {turns} turns, after compiling. A ratio above 1 is slower.",
        ["job: rows x columns, components", "release", "this", "ratio", "gain in log-likelihood"],
        rows(),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder with reference.json and its CSV files")
    parser.add_argument("release", type=Path, help="the src folder of the other checkout")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS, help="sections")
    parser.add_argument("--matching", default="", help="only the rows whose names hold this")
    parser.add_argument("--seeds", type=int, default=20, help="for each reference case")
    parser.add_argument("--turns", type=int, default=5, help="for each timed job")
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    folder, release = options.data.resolve(), options.release.resolve()
    if options.serve:
        serve(folder, release)
        return
    with started(folder, release) as old, started(folder, ROOT.resolve() / "src") as new:
        pair = Pair(folder, [old, new], options.matching)
        if "reference" in options.only:
            compare_reference(pair, options.seeds)
        if "defaults" in options.only:
            compare_defaults(pair)
        if "speed" in options.only:
            compare_speed(pair, options.turns)


if __name__ == "__main__":
    main()
