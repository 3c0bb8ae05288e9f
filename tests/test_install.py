"""What holds wherever unmix is installed: light imports, optional extras, a read-only home."""

import os
import subprocess
import sys
import tomllib
from importlib import resources
from pathlib import Path

import pytest
from command_line import run

import unmix

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
WITHOUT_EXTRAS = (
    "import sys; sys.modules.update(dict.fromkeys(['sklearn', 'pyarrow', 'dask', 'distributed']))\n"
)


def python(code, **variables):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def test_the_version_is_the_declared_one():
    assert run("--version").out == f"unmix {PROJECT['version']}\n"


@pytest.mark.parametrize("name", ["py.typed", "report/page.html", "examples/rivers.csv"])
def test_the_package_holds_its_data(name):
    assert resources.files(unmix).joinpath(name).is_file()


def test_help_loads_no_heavy_library():
    done = python(
        "import atexit, sys, unmix.cli\n"
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr))\n"
        "unmix.cli.main(['--help'])"
    )
    loaded = set(done.stderr.split())
    assert done.returncode == 0
    assert "typer" in loaded
    assert not loaded & {"numba", "pandas", "scipy", "matplotlib", "sklearn"}


def test_only_the_estimators_need_an_extra_to_import():
    done = python(
        WITHOUT_EXTRAS + "import importlib, pkgutil, unmix\n"
        "for module in pkgutil.walk_packages(unmix.__path__, 'unmix.'):\n"
        "    if module.name not in ('unmix.__main__', 'unmix.sklearn'):\n"
        "        importlib.import_module(module.name)\n"
        "[getattr(unmix, name) for name in unmix.__all__]\n"
        "print('imported')\n"
        "import unmix.sklearn"
    )
    assert done.stdout == "imported\n", done.stderr
    assert done.stderr.strip().endswith('pip install ".[sklearn]"')


def test_a_missing_extra_is_named_by_the_command(tmp_path, monkeypatch):
    (path := tmp_path / "rows.parquet").write_bytes(b"PAR1\0")
    for module in ("pyarrow", "pyarrow.parquet"):
        monkeypatch.setitem(sys.modules, module, None)
    done = run("fit", path)
    assert done.code == 2
    assert 'pip install ".[parquet]"' in done.err
    assert "parquet" in PROJECT["optional-dependencies"]


def test_kernels_run_where_no_cache_can_be_written():
    done = python(
        "import tempfile\n"
        "def refuse(*_, **__): raise PermissionError\n"
        "tempfile.TemporaryFile = refuse\n"  # how numba tries a folder; root ignores file modes
        "import numpy\n"
        "from unmix.moments.power_sums import _add_powers, power_sums\n"
        "print(power_sums(numpy.arange(5.0), None, 2).centre, _add_powers.stats.cache_path)"
    )
    assert done.stdout.split() == ["2.0", "None"], done.stderr
