"""The schema's types give values back exactly, and name the place of a fault."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import unmix
from unmix.storage import document, values
from unmix.storage.schema import KINDS

FLOATS = st.floats().map(lambda value: value + 0.0)  # a file keeps no sign of zero
SCALARS = st.none() | st.booleans() | st.integers() | FLOATS | st.sampled_from(["nan", "é\ud800"])
LITERALS = st.recursive(
    SCALARS | arrays.arrays("f8", arrays.array_shapes(max_side=3), elements=FLOATS),
    lambda inner: st.tuples(inner, inner) | st.dictionaries(st.sampled_from(["real", 1]), inner),
    max_leaves=6,
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(LITERALS)
def test_a_literal_keeps_its_type_where_all_numbers_are_doubles(value):
    text = json.dumps(values.LITERAL.write(value), allow_nan=False, sort_keys=True)
    with np.printoptions(floatmode="unique"):
        assert repr(values.LITERAL.read(json.loads(text, parse_int=float), "", {})) == repr(value)


def test_zero_is_written_without_the_sign_that_javascript_would_drop():
    written = values.Array("n").write([-0.0, -np.inf]), values.LITERAL.write(-0.0)
    assert json.dumps(written) == '[[0.0, "-inf"], {"real": 0.0}]'


def keys(kind):
    """Every key of every object in a type."""
    if isinstance(kind, values.Object):
        return set(kind.types).union(*map(keys, kind.types.values()))
    parts = [getattr(kind, name) for name in ("item", "value", "entries") if hasattr(kind, name)]
    return set().union(*map(keys, parts))


def test_the_manual_names_every_kind_and_key():
    page = (Path(__file__).parents[2] / "docs/saved-format.md").read_text(encoding="utf-8")
    named = set(re.findall(r"[\w-]+", " ".join(re.findall(r"`([^`\n]+)`", page))))
    assert set(KINDS).union(*map(keys, KINDS.values())) - named == set()


def test_oversized_and_absent_files(tmp_path, monkeypatch):
    with pytest.raises(unmix.InputError, match="No such file"):
        unmix.load(tmp_path / "saved.json")
    unmix.basis_pursuit(np.eye(2), [1, 2]).save(tmp_path / "saved.json")
    monkeypatch.setattr(document, "MAX_SAVED_BYTES", 10)
    with pytest.raises(unmix.InputError, match="above the limit"):
        unmix.load(tmp_path / "saved.json")
