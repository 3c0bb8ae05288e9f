"""Files as people save them give the clean file's numbers, or a message that settles the doubt."""

import bz2
import gzip
import io
import lzma
import re
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unmix import Files, InputError
from unmix.examples import example_path
from unmix.tables.columns import choose_columns
from unmix.tables.options import ReadOptions
from unmix.tables.read import read_table
from unmix.tables.sample import Sample

CLEAN = example_path("faithful").read_text()
HEADER, BODY = CLEAN.split("\n", 1)
VALUES = np.loadtxt(io.StringIO(BODY), delimiter=",")
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadOptions(**options))

    return read


def measurements(table):
    return table.matrix(choose_columns(table)[0])


def numbered(separator, header):
    rows = BODY.replace(",", separator).splitlines()
    return "\n".join([header, *(f'"{n}"{separator}{row}' for n, row in enumerate(rows, 1))])


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": "  " + CLEAN.replace(",", "    ").replace("\n", " \n  "),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "decimal commas and spaces": GERMAN.replace(";", " "),
    "decimal commas in quotes": re.sub(r"[^;\n]+", r'"\g<0>"', GERMAN).replace(";", ","),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "mac line ends": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "bzip2 in small blocks": bz2.compress(CLEAN.encode(), 1),
    "xz": lzma.compress(CLEAN.encode()),
    "title": "Old Faithful, August 1985\n\n" + CLEAN,
    "padded title": "Old Faithful,\n,\n" + CLEAN,
    "export details": "Exported by,Ann\nDate,2020-01-02\n" + CLEAN,
    "comments": '# a 12" ruler\n# second comment\n' + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "units": f"{HEADER}\nmin,min\n{BODY}",
    "units in brackets": f"{HEADER}\n(s),[minutes]\n{BODY}",
    "dashes for units": f"{HEADER}\n-,-\n{BODY}",
    "group names": "geyser,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,\n  \n", 3) + "\n,\n",
    "padding": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "no-break spaces": CLEAN.replace(",", "\xa0,"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "leading separator": "," + CLEAN.replace("\n", "\n,"),
    "write.csv": numbered(",", '"","eruptions","waiting"'),
    "write.table": numbered(" ", '"eruptions" "waiting"'),
    "identifiers": numbered(",", "sample_id,eruptions,waiting"),
    "text with numbers": HEADER + ",well\n" + BODY.replace("\n", ",plate 1 row 2 col 3 a;b\n"),
    "workbook": workbook(
        empty=[],
        cover=[["Export"], ["By", "Ann"], ["Site", "B"], ["Year", 2020]],
        data=[["Geyser"], [], [None, *HEADER.split(",")], *([None, *v] for v in VALUES)],
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_form_gives_the_clean_result(read, form):
    table = read(FORMS[form])
    assert choose_columns(table)[0] == ["eruptions", "waiting"]
    np.testing.assert_allclose(measurements(table), VALUES, rtol=1e-15)


@pytest.mark.parametrize("text", [BODY, "Geyser\n\n" + BODY, "0,1\n" + BODY.replace("\n", ".0\n")])
def test_no_row_is_lost_or_gained_without_names(read, text):
    np.testing.assert_allclose(measurements(read(text)), VALUES)


@pytest.mark.parametrize("header", ["", "length\n", "length of eruption\n", "Geyser\n\nx\n"])
@pytest.mark.parametrize("decimal", ".,")
def test_one_column(read, header, decimal):
    cells = [f"{value:g}".replace(".", decimal) for value in VALUES[:, 0]]
    np.testing.assert_allclose(measurements(read(header + "\n".join(cells))), VALUES[:, :1])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_names_survive_their_encoding(read, encoding):
    assert read(f"Länge µm,€\n{BODY}".encode(encoding)).columns == ["Länge µm", "€"]


def test_windows_1252_that_shows_only_far_down(read):
    table = read(("site,x\n" + "a,1.5\n" * 1_000_000 + "Köln,2.5\n").encode("cp1252"))
    assert table.text("site").iloc[-1] == "Köln"


def test_stated_encoding(read):
    assert read(f"長さ,x\n{BODY}".encode("shift_jis"), encoding="shift_jis").columns[0] == "長さ"


def test_binary_formats_and_standard_input(read, monkeypatch):
    array = io.BytesIO()
    np.save(array, VALUES)
    np.testing.assert_array_equal(measurements(read(array.getvalue())), VALUES)
    parquet = pd.DataFrame(VALUES, columns=["a", "b"]).assign(site="x").to_parquet()
    np.testing.assert_array_equal(measurements(read(parquet)), VALUES)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(GERMAN.encode())))
    np.testing.assert_allclose(measurements(read_table("-")), VALUES)


def test_a_code_for_missing_values_works_in_every_format(read):
    frame = pd.DataFrame({"x": [1.5, -999, 2.5], "n": [-999, 1, 2]})
    for content in (frame.to_csv(index=False), frame.to_parquet()):
        table = read(content, missing="-999")
        np.testing.assert_array_equal(table.matrix(["x", "n"]), frame.mask(frame < 0))


def test_pickled_array_is_refused(read):
    array = io.BytesIO()
    np.save(array, np.array([{}, {}]), allow_pickle=True)
    with pytest.raises(InputError, match="does not hold a table"):
        read(array.getvalue())


def test_sheets(read):
    content = workbook(a=[["x"], [1.5], [2.5]], b=[["y"], [1.234], [2.345]])
    assert "sheet=" in read(content).notes[0]
    assert read(content, sheet="B", decimal=",").numbers("y").tolist() == [1.234, 2.345]
    with pytest.raises(InputError, match="It has 'a', 'b'"):
        read(content, sheet="c")


@pytest.mark.parametrize("spelling", ["NA", "n/a", "NaN", "null", "-", "?", ".", "#DIV/0!", " na "])
@pytest.mark.parametrize("other", ["", ",1.5"])
def test_missing_value_keeps_its_row(read, spelling, other):
    rows = ["x" + (other and ",y"), *(cell + other for cell in [spelling, "1.5", spelling, "2"])]
    np.testing.assert_array_equal(read("\n".join(rows)).numbers("x"), [np.nan, 1.5, np.nan, 2])


def test_category_called_none_is_not_missing(read):
    assert read("drug,x\nNone,1.5\n A ,2.5\n").text("drug").tolist() == ["None", "A"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('x,y\n"1,234.5",1\n"2,000",2\n', [1234.5, 2000]),
        ("x;y\n1.234,5;1\n2.000;2\n", [1234.5, 2000]),
        ("x;y\n1 234,5;1\n\N{MINUS SIGN}2;2\n", [1234.5, -2]),
        ("x\n1 234\n2 345\n", [1234, 2345]),
        ("x;y\n" + "1;2\n" * 200 + "1,5;2\n", [1] * 200 + [1.5]),
    ],
)
def test_number_formats(read, text, expected):
    assert read(text).numbers("x").tolist() == expected


@pytest.mark.parametrize(
    ("text", "message", "options", "last"),
    [
        (
            'x,y\n"1,234",1\n987,2\n"2,345",7\n',
            "row 2, column 'x'.*decimal=",
            {"decimal": "."},
            2345,
        ),
        ("x\n1,234\n2,345\n", "row 2.*decimal=", {"decimal": ","}, 2.345),
        ("x;y\n1.234;1\n2.345;2\n", "row 2, column 1.*decimal=", {"decimal": ","}, 2345),
        ("3,6\n1,8\n2,5\n", "separator=", {"separator": ","}, 2),
        ("3,6\n1,8\n2,5\n", "decimal=", {"decimal": ","}, 2.5),
        ("2019,2020\n1.5,2.5\n3.5,4.5\n", "header_row=", {"header_row": 1}, 3.5),
        (CLEAN + "Total,19284\n", "row 274.*skip_footer=1", {"skip_footer": 1}, 4.467),
        (CLEAN + "948.677,19284\n", "row 274.*sum of the rows", {"skip_footer": 0}, 948.677),
        ("x,n\n1.5,a\n2.5,b\n2,Mean\n0.7,SD\n", "skip_footer=2", {"skip_footer": 2}, 2.5),
        (CLEAN + "\nSource: a book\n", "row 275.*skip_footer=1", {"skip_footer": 1}, 4.467),
        (CLEAN.replace("1.8,", "bad,", 1), "row 3.*missing='bad'", {"missing": ("bad",)}, 4.467),
        ("x\nabout 3\n1.5\n2.5\n", "row 2.*'about 3'", {"header_row": 2}, 2.5),
    ],
    ids=range(12),
)
def test_doubt_is_named_and_an_option_settles_it(read, text, message, options, last):
    with pytest.raises(InputError, match=message):
        measurements(read(text))
    assert measurements(read(text, **options))[-1, 0] == last


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (HEADER, "no rows"),
        (CLEAN + "1,2,3\n", "Row 274 has 3 cells"),
        (CLEAN.replace("3.6,", "3,6,", 1), "Row 2 has 3 cells"),
        (CLEAN + '"1,2\n3,4\n', "quote in row 274"),
        (CLEAN + "inf,2\n", "row 274, column 'eruptions': the value is infinite"),
        (CLEAN + "1\0.5,2\n", "row 274, column 'eruptions'"),
        ('[{"x": 1.5}, {"x": 2.5}]', "JSON"),
        (GERMAN + "1.5;2\n", "row 274.*decimal mark"),
        (CLEAN.replace(",", " ") + "70\n", "Row 274 has too few cells"),
        ("a,b\nx,y\nz,w\n", "no column of measurements"),
        (gzip.compress(CLEAN.encode())[:-30], "Cannot read"),
        (FORMS["workbook"][:-30], "workbook cannot be read"),
        (bytes(500), "not text"),
    ],
    ids=range(14),
)
def test_bad_file_is_refused_with_the_place(read, content, message):
    with pytest.raises(InputError, match=message):
        measurements(read(content))


def test_text_far_down_a_long_file(read):
    table = read("x;y\n" + "1,5;2\n" * 300_000 + "-;3\n")
    np.testing.assert_array_equal(table.numbers("x")[[0, -2, -1]], [1.5, 1.5, np.nan])


@pytest.mark.parametrize("label", ["a", '"two\nlines"'])
def test_empty_rows_far_down_leave_the_others_their_numbers(read, label):
    table = read(f"s,x\n{label},1.5\n" + "a,1.5\n" * 90_000 + "\n,\nNA,NA\na,2.5")
    assert table.frame.index[-3:].tolist() == [90_002, 90_005, 90_006]


def test_finding_columns(read):
    table = read("Petal Length,x,X,x\n1.5,2,3,4\n")
    assert [table.find(name) for name in ("petal_length", "X", "4")] == ["Petal Length", "X", "x_2"]
    assert read("Dose (mg/kg),x\n1.5,2\n").find("dose_mg_kg") == "Dose (mg/kg)"
    with pytest.raises(InputError, match="Did you mean 'Petal Length'"):
        table.find("Petal Lenght")


def test_note_says_what_was_left_out(read):
    rows = [f"{n},{7 * n},a,{n % 3},{n * n}" for n in range(1, 31)]
    columns, notes = choose_columns(read("\n".join(["n,PatientID,site,class,lipid", *rows])))
    assert columns == ["lipid"]
    assert (
        "'n' (row numbers); 'PatientID' (identifiers); 'site' (text); 'class' (codes)" in notes[0]
    )


PIECES = [*',;\t |"\n\n\n\r.-e0123459x#\0é', "NA", "inf", "1.5", "2,25", "Total", "9" * 25, "True"]
PIECES += ["x,count\n", "lower,upper,count\n", "1-2", "<3"]


@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(PIECES), max_size=40).map("".join).map(str.encode)
    | st.tuples(
        st.sampled_from([b"", b"PK\x03\x04", b"PAR1", b"\x93NUMPY", b"\x1f\x8b", b"\xff\xfe"]),
        st.binary(max_size=40),
    ).map(b"".join)
)
def test_any_bytes_give_a_table_or_an_input_error(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "fuzz"
    path.write_bytes(content)
    try:
        table = read_table(path)
        values = measurements(table)
        Sample.of(table)
        list(Files(path))
    except InputError:
        return
    assert len(values) == len(table.as_typed()) > 0
