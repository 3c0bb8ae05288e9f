"""A file means the same streamed as whole, and streaming it leaves no trace."""

import warnings
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sorted_groups import sorted_groups, sorted_laws

import unmix
from unmix.streaming import pieces

pytestmark = pytest.mark.usefixtures("small_blocks")


def test_a_change_is_an_error_only_for_a_reader_that_goes_on(rng):
    frame = sorted_groups(rng, 100)
    frame.to_csv("t.csv", index=False)
    (piece,) = unmix.Files("t.csv").pieces
    abandoned, continued = piece.tables(), piece.tables()
    assert len(next(abandoned).frame) == len(next(continued).frame) == len(frame)
    frame[:50].to_csv("t.csv", index=False)
    abandoned.close()
    with pytest.raises(unmix.InputError, match="The file changed"):
        next(continued)


def test_a_file_that_changes_between_passes(rng):
    frame = sorted_groups(rng, 40_000).round(3)
    frame.to_csv("t.csv", index=False)
    files = unmix.Files("t.csv")

    def rewrite(done, total):
        if done == len(files.pieces):
            (frame + 5).round(3).to_csv("t.csv", index=False)

    with pytest.raises(unmix.InputError, match=r"t\.csv: The file changed"):
        unmix.fit(files, 1, progress=rewrite)
    np.testing.assert_allclose(
        unmix.fit(files, 1, covariance="full").means[0], frame.mean() + 5, atol=0.01
    )


@pytest.mark.parametrize("encoding", [None, "utf-8"])
@pytest.mark.parametrize("padding", ["", "x", "xx"])
def test_a_character_across_the_end_of_a_block(encoding, padding):
    rows = f"{padding}{'東' * 1000},1.5\n" + f"{'東' * 1000},2.5\n" * (pieces.TEXT_BYTES // 2000)
    Path("t.csv").write_text(f"site,Länge\n{rows}", encoding="utf-8")
    assert next(iter(unmix.Files("t.csv", encoding=encoding))).columns.tolist() == ["Länge"]


def test_comments_subtotals_and_footers_in_later_blocks(rng):
    frame = sorted_groups(rng, 40_000).round(3).assign(site="a")
    text = frame[:30_000].to_csv(index=False) + "# restarted\n1e6,1e6,Subtotal\n"
    text += frame[30_000:].to_csv(index=False, header=False) + "Exported,by,Ann,today\n"
    Path("t.csv").write_text(text)
    with pytest.raises(unmix.InputError, match=r"row 30003.*summaries='skip'"):
        list(unmix.Files("t.csv", skip_footer=1))
    read = pd.concat(unmix.Files("t.csv", skip_footer=1, summaries="skip"))
    np.testing.assert_array_equal(read, frame[["a", "b"]])


def test_a_block_that_opens_with_too_many_cells(rng):
    sorted_groups(rng, 40_000).round(3).to_csv("t.csv", index=False)
    row = unmix.Files("t.csv").pieces[1].rows_before
    lines = Path("t.csv").read_text().splitlines()
    lines[row] += ",7"
    Path("t.csv").write_text("\n".join(lines))
    with pytest.raises(unmix.InputError, match=f"Row {row + 1} has 3 cells"):
        unmix.fit("t.csv", 1)


def test_no_filter_of_warnings_is_touched(rng, monkeypatch):
    sorted_groups(rng, 40_000).round(3).to_csv("t.csv", index=False)
    added, add = [], warnings.simplefilter

    def record(action, category=Warning, *rest, **more):
        added.append(category)
        add(action, category, *rest, **more)

    monkeypatch.setattr(warnings, "simplefilter", record)
    unmix.fit("t.csv", 1)
    assert not {pd.errors.ParserWarning, pd.errors.DtypeWarning} & set(added)


def test_a_dask_frame_from_parquet_files(rng):
    frame = sorted_laws(rng, 6_000).assign(w=2.0, **{f"spare{j}": 0.5 for j in range(8)})
    dd.from_pandas(frame, npartitions=6).to_parquet("parts")
    parts = dd.read_parquet("parts")
    whole = unmix.regress("y ~ x", frame, 1, sample_weight="w")
    for arguments in [("y ~ x", parts), (parts[["x"]], parts.y)]:
        fit = unmix.regress(*arguments, 1, sample_weight=parts.w)
        assert fit.loglik == pytest.approx(whole.loglik)
