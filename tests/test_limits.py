"""Input past a limit is refused before its memory is spent, and the manual lists every limit."""

import re
import tracemalloc
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import unmix
from unmix import limits
from unmix.tables.read import read_table

PAGE = Path(__file__).parents[1] / "docs" / "limits.md"
PAIR = [0.5, 0.5], [-3.0, 3.0], [1.0, 1.0]
MEMORY = 300 * 2**20


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def values():
    return unmix.Mixture(*PAIR).sample(200, 0)


def comb(k):
    return unmix.Mixture(np.full(k, 1 / k), np.arange(k), np.ones(k))


def categories(n, levels):
    rows = np.arange(n)
    return pd.DataFrame({"y": noise(n), "a": rows % levels, "b": rows // 2 % levels})


def recover(n_features, **options):
    return unmix.recover(lambda queries: pytest.fail("a query was asked"), n_features, **options)


def hollow_file(name, size):
    """A file that takes no room on disk."""
    with open(name, "wb") as file:
        file.truncate(size)
    return Path(name)


def wide_table(n_columns):
    Path("wide.csv").write_text(("1.5," * (n_columns - 1) + "1.5\n") * 2)
    return Path("wide.csv")


def sheet_with_a_far_cell():
    book = openpyxl.Workbook()
    for row in range(5):
        book.active.append([row, row + 0.5])
    book.active["XFD1048576"] = 1
    book.save("far.xlsx")
    return Path("far.xlsx")


# Each is given the limit, and goes past it.
EXCESSES = [
    ("MAX_COMPONENTS", lambda most: unmix.fit(values(), most + 1)),
    ("MAX_COMPONENTS", lambda _: unmix.fit(values(), range(1, 10**15))),
    ("MAX_COLUMNS", lambda most: unmix.fit(noise(10, most + 1))),
    ("MAX_COLUMNS", lambda most: unmix.regress(noise(most + 9, most + 1), noise(most + 9))),
    ("MAX_PARAMETERS", lambda _: unmix.fit(noise(3000, 300), 1000, covariance="tied")),
    ("MAX_PARAMETERS", lambda _: unmix.fit(noise(600), 400, family="t", gate=noise(600, 400))),
    ("MAX_TRIALS", lambda most: unmix.fit([1, 2, 3], trials=most + 1)),
    ("MAX_STACKED_ENTRIES", lambda _: unmix.fit_many(noise(60, 20, 100), 1000)),
    ("MAX_PREDICTORS", lambda most: unmix.regress(noise(9, most + 1), noise(9), sparse=True)),
    (
        "MAX_SPARSE_COMPONENTS",
        lambda k: unmix.regress(noise(900, 5), noise(900), k + 1, sparse=True),
    ),
    ("MAX_LEVELS", lambda most: unmix.regress("y ~ C(a)", categories(4 * most, most + 1))),
    ("MAX_LEVELS", lambda most: unmix.fit(noise(most + 1, 2), family={0: "categorical"})),
    ("MAX_COLUMNS", lambda most: unmix.fit(noise(20, most + 1) > 0)),
    (
        "MAX_RANDOM_EFFECTS",
        lambda q: unmix.regress(
            noise(99, q), noise(99), subjects=np.arange(99) % 9, random=range(q)
        ),
    ),
    ("MAX_OUTCOME_LEVELS", lambda _: unmix.fit(values(), 2).relate(values().astype(str))),
    ("MAX_DESIGN_CELLS", lambda _: unmix.regress("y ~ C(a) * C(b)", categories(9000, 4000))),
    ("MAX_REPLICATES", lambda most: unmix.test_components(values(), n_replicates=most + 1)),
    ("MAX_REPLICATES", lambda most: unmix.fit(values(), 2).intervals(n_replicates=most + 1)),
    (
        "MAX_REPLICATE_VALUES",
        lambda _: unmix.fit(noise(300, 150), 1, covariance="diag").intervals(
            method="bootstrap", n_replicates=10**6
        ),
    ),
    ("MAX_STARTS", lambda most: unmix.test_components(values(), n_starts=most + 1)),
    (
        "MAX_SIMULATED_VALUES",
        lambda n: unmix.test_components(noise(200, 2), sample_weight=[n / 399] * 200),
    ),
    ("MAX_MOMENT_COMPONENTS", lambda most: unmix.fit(values(), most + 1, method="moments")),
    ("MAX_MOMENT_COMPONENTS", lambda most: unmix.from_moments(np.ones(60), most + 1)),
    (
        "MAX_NEARBY_COLUMNS",
        lambda d: unmix.fit(noise(500, d + 1), 2, method="projection", form="nearby"),
    ),
    ("MAX_ACCUMULATED_ORDER", lambda most: unmix.MomentAccumulator(most + 1)),
    ("MAX_MOMENT_ORDER", lambda most: comb(2).moments(most + 1)),
    ("MAX_SAMPLE_VALUES", lambda most: comb(2).sample(most + 1)),
    ("MAX_COMPARED_COMPONENTS", lambda most: unmix.compare(comb(most), comb(3))),
    ("MAX_PLANNED_PARAMETERS", lambda most: unmix.plan_sample(comb(most // 2), 0.1)),
    ("MAX_FEATURES", lambda most: recover(most + 1)),
    ("MAX_HIDDEN_VECTORS", lambda most: recover(10, n_components=most + 1)),
    ("MAX_SETTINGS", lambda most: unmix.QueryLimits(0, 1, levels=most + 1)),
    ("MAX_SETTINGS", lambda most: unmix.QueryLimits(0, most, levels=range(most + 1))),
    ("MAX_ALLOWED_ENTRIES", lambda n: recover(100, queries=np.broadcast_to(1, (n, 100)))),
    ("MAX_STUDIES", lambda most: unmix.plan_recovery(9, sparsity=1, sigma=1, n_studies=most + 1)),
    ("MAX_BATCH_ENTRIES", lambda most: unmix.Experiment("run.jsonl", 1).ask(most + 1)),
    ("MAX_BATCH_ENTRIES", lambda most: recover(99, method="mazumdar-pal", sigma=0, n_rows=most)),
    (
        "MAX_BATCH_ENTRIES",
        lambda n: unmix.Experiment("run.jsonl", 1).add(np.broadcast_to(1, (n + 1, 1)), 0),
    ),
    (
        "MAX_BATCH_ENTRIES",
        lambda _: unmix.plan_recovery(10**5, sparsity=1, sigma=1, batch_size=10**4),
    ),
    ("MAX_QUERY_ENTRIES", lambda most: recover(1, budget=most + 1)),
    (
        "MAX_REPEATED_REPLIES",
        lambda n: recover(99, method="mazumdar-pal", sigma=1, sparsity=3, repeats=n),
    ),
    ("MAX_TABLE_BYTES", lambda most: read_table(hollow_file("large.csv", most + 1))),
    ("MAX_TABLE_COLUMNS", lambda most: read_table(wide_table(most + 1))),
    ("MAX_SHEET_CELLS", lambda _: read_table(sheet_with_a_far_cell())),
    ("MAX_SAVED_BYTES", lambda most: unmix.load(hollow_file("large.json", most + 1))),
]


@pytest.mark.parametrize(("name", "exceed"), EXCESSES, ids=[name for name, _ in EXCESSES])
def test_an_excess_is_refused_in_little_memory(name, exceed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    most = getattr(limits, name)
    with pytest.raises(unmix.InputError, match=f"{most:,}|{most}"):
        exceed(most)  # imports and compiles, which would be slow under tracing
    Path("run.jsonl").unlink(missing_ok=True)
    tracemalloc.start()
    try:
        with pytest.raises(unmix.InputError):
            exceed(most)
        assert tracemalloc.get_traced_memory()[1] < MEMORY
    finally:
        tracemalloc.stop()


def test_work_that_could_never_end_well_is_not_begun():
    with pytest.raises(unmix.InputError, match=r"too few|only"):
        unmix.fit(values(), 2).enumeration(1000, progress=lambda *_: pytest.fail("it was begun"))
    with pytest.raises(unmix.InputError, match="finer than"):
        recover(10, queries=unmix.QueryLimits(0, 1, step=1e-300, total=1))


def test_the_manual_gives_every_limit():
    rows = re.findall(r"\| ([\d,]+) ?(\w*) \| `(MAX_\w+)` \|", PAGE.read_text(encoding="utf-8"))
    stated = {
        name: int(number.replace(",", "")) * (2**30 if unit == "GiB" else 1)
        for number, unit, name in rows
    }
    assert stated == {name: most for name, most in vars(limits).items() if name.startswith("MAX_")}
