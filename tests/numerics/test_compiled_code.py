"""The cache of compiled code, tried on small programs in processes of their own."""

import os
import subprocess
import sys
from textwrap import dedent

import pytest

ENGINE = """
    from unmix.numerics.kernel import dispatched, kernel

    @dispatched
    def value(model): ...

    @kernel
    def run(model):
        return value(model)

    def report(*models):
        for model in models:
            before = sum(run.stats.cache_misses.values())
            answer = run(model)
            print(answer, "compiled" if sum(run.stats.cache_misses.values()) > before else "read")
"""
FAMILY = """
    from typing import NamedTuple
    import engine

    class {name}(NamedTuple):
        x: int

    def value(model):
        return model.x * {factor}

    engine.value.register({name}, value)
"""
WRAPPER = """
    from typing import NamedTuple
    import engine

    class Wrapper(NamedTuple):
        parts: tuple
        offset: float

    engine.value.register(Wrapper, lambda model: engine.value(model.parts[0]) + 1)
"""
CALLBACKS = """
    from unmix.numerics.kernel import callback

    def report(function, scale=1):
        def scaled(x):
            return scale * function(x)

        made = callback(scaled, "int64(int64)", key=str(scale), depends_on=[function])
        assert made.address
        print(made.ctypes(10), "read" if made.cache_hits else "compiled")
"""


class Project:
    def __init__(self, folder):
        self.folder = folder

    def write(self, **modules):
        for name, source in modules.items():
            path = self.folder / f"{name.replace('_in_', '/')}.py"
            path.parent.mkdir(exist_ok=True)
            path.write_text(dedent(source))

    def start(self, code, **variables):
        variables["NUMBA_CACHE_DIR"] = str(self.folder / "cache")
        return subprocess.run(
            [sys.executable, "-B", "-c", dedent(code)],
            cwd=self.folder,
            env=os.environ | variables,
            capture_output=True,
            text=True,
        )

    def run(self, code):
        done = self.start(code)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.splitlines()

    def cached(self):
        return sorted(self.folder.glob("cache/*/*.nbc"))


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.write(
        engine=ENGINE,
        one=FAMILY.format(name="One", factor=2),
        two=FAMILY.format(name="Two", factor=3),
    )
    return project


def test_editing_a_family_recompiles_it_alone_however_it_is_nested(project):
    project.write(wrapper=WRAPPER)
    everything = """
        import engine, one, two, wrapper
        engine.report(one.One(1), two.Two(1), wrapper.Wrapper((two.Two(1),), 0.0))
    """
    assert project.run(everything) == ["2 compiled", "3 compiled", "4 compiled"]
    project.write(two=FAMILY.format(name="Two", factor=5))
    assert project.run(everything) == ["2 read", "5 compiled", "6 compiled"]
    (project.folder / "two.py").unlink()
    assert project.run("import engine, one; engine.report(one.One(1))") == ["2 read"]


def test_a_class_that_numba_would_mistake_for_another_is_refused(project):
    project.write(two=FAMILY.format(name="One", factor=3))
    assert "two.One has the name and fields of" in project.start("import one, two").stderr


def test_every_form_of_import_is_followed(project):
    forms = {
        "plain": ("import plain", "plain.N"),
        "kit_in_dotted": ("import kit.dotted as alias", "alias.N"),
        "kit_in_relative": ("from .relative import N", "N"),
        "kit_in_sibling": ("from . import sibling", "sibling.N"),
        "indented": ("if True:\n    from indented import (\n        N,\n    )", "N"),
        "starred": ("pass; from starred import *", "N"),
        "distant": ("from relay import N", "N"),
        "colorsys": ("from colorsys import N", "N"),  # hides a standard module
        "untouched": ("from untouched import N", "N"),
    }
    project.write(relay="from distant import N", kit_in___init__="", callbacks=CALLBACKS)
    program = "import callbacks\n"
    for i, (module, (statement, use)) in enumerate(forms.items()):
        user = f"{statement}\ndef f(x):\n    return x + {use}"
        project.write(**{module: "N = 1", f"kit_in_user{i}": user})
        program += f"from kit.user{i} import f; callbacks.report(f)\n"
    assert project.run(program) == ["11 compiled"] * len(forms)
    project.write(**dict.fromkeys(forms.keys() - {"untouched"}, "N = 2"))
    assert project.run(program) == ["12 compiled"] * (len(forms) - 1) + ["11 read"]


def test_a_damaged_cache_heals(project):
    program = "import engine, one; engine.report(*map(one.One, [1, 1.0, 1j]))"
    project.run(program)
    empty, cut, changed = project.cached()
    empty.write_bytes(b"")
    cut.write_bytes(cut.read_bytes()[:-100])
    changed.write_bytes(changed.read_bytes().replace(b"\x00", b"\x01"))
    assert project.run(program) == ["2 compiled", "2.0 compiled", "2j compiled"]
    assert project.run(program) == ["2 read", "2.0 read", "2j read"]


def test_a_file_edited_after_its_import_is_not_cached_as_its_new_text(project):
    edit = f"open('one.py', 'w').write({dedent(FAMILY.format(name='One', factor=7))!r})"
    report = "engine.report(one.One(1))"
    assert project.run(f"import engine, one, time; time.sleep(0.05); {edit}; {report}") == [
        "2 compiled"
    ]
    assert project.run(f"import engine, one; {report}") == ["7 compiled"]


def test_callbacks_are_cached_by_key_if_they_have_a_source_file(project):
    project.write(callbacks=CALLBACKS, mine="def f(x):\n    return x + 1")
    start = "from callbacks import report; from mine import f; "
    assert project.run(start + "report(f, 2)") == ["22 compiled"]
    assert project.run(start + "report(f, 3); report(lambda x: x)") == [
        "33 compiled",
        "10 compiled",
    ]
    assert project.run(start + "report(f, 2); report(f, 3); report(lambda x: -x)") == [
        "22 read",
        "33 read",
        "-10 compiled",
    ]


@pytest.mark.parametrize(
    ("change", "consequence"),
    [
        ("del codegen.JITCodeLibrary", "compiling takes longer"),
        ("codegen.JITCodeLibrary = codegen.CodeLibrary", "compiling takes longer"),
        ("del caching.CompileResultCacheImpl", "compiles its code again"),
        ("del compiler.CompileResult._reduce", "compiles its code again"),
    ],
)
def test_a_change_in_numba_costs_only_time(project, change, consequence):
    project.write(callbacks=CALLBACKS)
    done = project.start(f"""
        from numba.core import caching, codegen, compiler
        {change}
        import callbacks, engine, one
        engine.report(one.One(1))
        callbacks.report(lambda x: x + 1)
    """)
    assert done.stdout.splitlines() == ["2 compiled", "11 compiled"], done.stderr
    assert done.stderr.count(f"{consequence}. Results are the same") == 1


def test_a_missing_implementation_is_named(project):
    done = project.start("""
        import collections, engine
        engine.run(collections.namedtuple("Stranger", "x")(1))
    """)
    assert "No value is registered for Stranger" in done.stderr


def test_disabling_the_compiler_is_explained(project):
    done = project.start(
        "import unmix; unmix.fit([1.0, 2.1, 3.3, 7.2, 8.4, 9.9], 2)", NUMBA_DISABLE_JIT="1"
    )
    assert "InputError: NUMBA_DISABLE_JIT is set" in done.stderr.splitlines()[-1]
