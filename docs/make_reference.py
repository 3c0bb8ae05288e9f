"""Write docs/reference.md from the docstrings: `python docs/make_reference.py`."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import unmix
import unmix.sklearn
from unmix.report.page import write_report
from unmix.results.base import Result
from unmix.results.comparison import Comparison
from unmix.results.component_test import ComponentTest
from unmix.results.fit import Fit
from unmix.results.goodness_of_fit import GoodnessOfFit
from unmix.results.recovery_plan import RecoveryPlan
from unmix.results.sample_plan import SamplePlan
from unmix.results.verdict import Verdict

PAGE = Path(__file__).with_name("reference.md")
PREFACE = """# Reference

Every public function and class, from its docstring; `python docs/make_reference.py` writes this
page. In shapes, n is the number of rows, d of columns, p of predictors and k of components.
For the commands, run `unmix COMMAND --help`.
"""
PUBLIC = {f"unmix.{name}": getattr(unmix, name) for name in unmix.__all__}
PUBLIC["unmix.report.page.write_report"] = write_report
ESTIMATORS = {
    f"unmix.sklearn.{name}": getattr(unmix.sklearn, name) for name in unmix.sklearn.__all__
}
RESULTS = [
    *(Result, Fit, unmix.MixtureFit, unmix.GaussianFit, unmix.LatentClassFit, unmix.RegressionFit),
    *(unmix.ManyFits, unmix.Recovery, unmix.SparseSolution, Verdict, ComponentTest, GoodnessOfFit),
    *(Comparison, SamplePlan, RecoveryPlan),
]
# Methods without an underscore that only unmix's other packages call.
INTERNAL = {
    *("of", "of_choice", "blank", "by_component", "warn_of_status", "univariate", "order", "dials"),
    *("by_name", "frozen", "moments_of", "parameters_of", "frames", "tables", "stream"),
}
# A numpydoc section: its title, a rule, and its entries. An entry's text is indented.
SECTION = re.compile(r"^(\w[\w ]*)\n-{3,}\n((?:.+\n?)+)", re.MULTILINE)
ENTRY = re.compile(r"^(\S.*?)(?: : (.*))?$((?:\n +.*)*)", re.MULTILINE)


def chapters() -> dict[str, dict[str, Any]]:
    functions = {name: item for name, item in PUBLIC.items() if inspect.isfunction(item)}
    results = {cls.__name__: cls for cls in RESULTS}
    taken = [*functions.values(), *results.values()]
    others = {name: item for name, item in PUBLIC.items() if item not in taken}
    return {
        "Functions": functions,
        "Results": results,
        "Other classes": others,
        "Estimators": ESTIMATORS,
    }


def link(name: str) -> str:
    return f"[`{name.split('.')[-1]}`](#{name.replace('.', '').lower()})"


def markdown(docstring: str) -> str:
    """Return a numpydoc docstring with each section as a list."""

    def entry(name: str, kind: str, text: str) -> str:
        head = f"- `{name}` ({kind})" if kind else f"- `{name}`"
        return f"{head}: {' '.join(text.split())}\n" if text else f"{head}\n"

    def section(found: re.Match[str]) -> str:
        title, text = found.groups()
        if title == "Notes":
            return text
        return f"*{title}*\n\n" + "".join(entry(*parts) for parts in ENTRY.findall(text))

    return SECTION.sub(section, inspect.cleandoc(docstring)).replace("``", "`").strip()


def call(name: str, function: Any) -> str:
    """Return how a function is called, without the annotations that its docstring puts in words."""
    parameters = [
        own.replace(annotation=own.empty)
        for own in inspect.signature(function).parameters.values()
        if own.name not in ("self", "cls")
    ]
    return re.sub(r"<function .*?>", "...", f"`{name}{inspect.Signature(parameters)}`")


def methods(cls: type, bases: list[type]) -> Iterator[str]:
    """Yield each documented method that unmix defines, unless one of the bases has it too."""
    for name, method in inspect.getmembers(cls, inspect.isroutine):
        is_inherited = any(getattr(base, name, None) == method for base in bases)
        if name.startswith("_") or name in INTERNAL or is_inherited or not method.__doc__:
            continue
        if getattr(method, "__module__", "").startswith("unmix."):
            yield f"**{call('.' + name, method)}**\n\n{markdown(method.__doc__)}"


def describe(name: str, item: Any) -> Iterator[str]:
    bases = [base for base in getattr(item, "__mro__", ())[1:] if base in RESULTS]
    yield f"### {name}"
    if bases:
        yield f"Extends {link(bases[0].__name__)}."
    elif item not in (*RESULTS, unmix.FitWarning, unmix.InputError):
        yield call(item.__name__, item)
    yield markdown(item.__doc__)
    if inspect.isclass(item):
        yield from methods(item, bases)


def reference() -> str:
    index, body = [], []
    for title, items in chapters().items():
        index.append(f"- **{title}:** {', '.join(map(link, items))}")
        body.append(f"## {title}")
        for name, item in items.items():
            body.extend(describe(name, item))
    return "\n\n".join([PREFACE.strip(), "\n".join(index), *body]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
