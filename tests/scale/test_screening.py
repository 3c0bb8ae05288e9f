"""The table of many fits says of each series what a single fit would."""

import numpy as np
import pandas as pd
import pytest
from command_line import run

import unmix


@pytest.fixture(scope="module")
def genes():
    values = np.random.default_rng(0).normal(size=(300, 6))
    values[:100] += [0, 0, 4, 6, 8, 0]
    values[:50, 4] += 8
    return pd.DataFrame(values + 10).add_prefix("gene")


@pytest.mark.parametrize("family", ["gaussian", "gamma", "t", "poisson"])
def test_each_series_has_the_figures_of_its_own_fit(genes, family):
    genes = (genes.iloc[:, 2:4] ** 2 / 4).round() if family == "poisson" else genes.iloc[:, 2:4]
    fits = unmix.fit_many(genes, 2, each_column=True, family=family, covariance="full")
    table = fits.to_frame().groupby("series").first()
    for name, row in table.iterrows():
        one, two = (unmix.fit(genes[name], k, family=family, covariance="full") for k in (1, 2))
        assert row.evidence == pytest.approx(one.bic - two.bic, abs=0.1)
        assert row.separation == pytest.approx(two.separation, abs=0.02)
        assert row.n_peaks == len(two.modes())
        assert row.cutoff == pytest.approx(two.cutoffs(method="information").cutoff[0], abs=0.02)


def test_an_open_count_ranks_the_series(genes, tmp_path):
    fits = unmix.fit_many(genes, each_column=True)
    assert fits.names == tuple(genes.columns)
    assert (fits.evidence > 6).tolist() == [False, False, True, True, True, False]
    assert np.isfinite(fits.evidence).all()
    assert fits.n_peaks.tolist() == [1, 1, 2, 2, 3, 1]
    assert fits.cutoffs[4] == pytest.approx([14, 22], abs=1)
    fits.save(tmp_path / "fits.json")
    pd.testing.assert_frame_equal(unmix.load(tmp_path / "fits.json").to_frame(), fits.to_frame())


@pytest.mark.filterwarnings("ignore:Of 7 series")
def test_labels_follow_the_series_by_name(genes):
    fits = unmix.fit_many(genes.assign(flat=1.0), each_column=True, family="gaussian")
    new = pd.DataFrame({"gene3": [10, 16, np.nan], "flat": 1.0})
    assert np.array(fits.predict(new, each_column=True)).tolist() == [[0, 1, -1], [-1] * 3]
    with pytest.raises(unmix.InputError, match="No series named 'other'"):
        fits.predict({"other": [1.0]})


def test_the_command_writes_labels(genes, tmp_path):
    planted, labels = (np.arange(300) < 100).tolist(), tmp_path / "labels.csv"
    genes.to_csv(tmp_path / "wide.csv", index=False)
    assert not run("fit", tmp_path / "wide.csv", "--each-column", "--labels", labels).code
    assert (pd.read_csv(labels).gene3_group == planted).mean() > 0.99

    genes.melt().sample(frac=1, random_state=0).to_csv(tmp_path / "long.csv")
    flags = ("--by", "variable", "-c", "value", "--labels", labels)
    assert not run("fit", tmp_path / "long.csv", *flags).code
    rows = pd.read_csv(labels, index_col=0).sort_index().query("variable == 'gene3'")
    assert (rows.group == planted).mean() > 0.99
    assert (rows.probability_0 + rows.probability_1).to_numpy() == pytest.approx(1)
