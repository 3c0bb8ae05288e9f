"""Hand a result over: on the screen, as JSON, and in files."""

import dataclasses
import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from unmix.cli.console import say_notes, say_written, show, show_json
from unmix.cli.options import Json, option
from unmix.errors import InputError

if TYPE_CHECKING:
    from unmix.report.evidence import Evidence
    from unmix.results.base import Result

Target = Annotated[Path | None, option("--output -o", "FILE.csv", "A file, not standard output.")]

_PICTURES = (".png", ".pdf", ".svg", ".jpg", ".jpeg", ".tif", ".tiff")
_TABLES = (".csv", ".tsv", ".txt", "")
_NOTE = "Note: "


@dataclasses.dataclass(frozen=True)
class Output:
    """Where a command's result goes. Call `check` before the work, and `deliver` after it."""

    context: typer.Context
    as_json: Json = False
    save: Annotated[
        Path | None, option("--save", "FILE.json", "Save the result, to load later.")
    ] = None
    plot: Annotated[
        Path | None, option("--plot", "FILE.png", "Draw the result: PNG, PDF or SVG.")
    ] = None
    report: Annotated[Path | None, option("--report", "FILE.html", "Write a one-page report.")] = (
        None
    )

    @property
    def files(self) -> list[Path]:
        return [path for path in (self.save, self.plot, self.report) if path]

    def check(self, inputs: Iterable[Path] = (), tables: Sequence[Path | None] = ()) -> None:
        """Refuse files that cannot or must not be written, including any tables to be written."""
        if Path("-") in (self.save, self.report):
            raise InputError("--save and --report take a file name. To print, use --json.")
        _check_suffix(self.plot, _PICTURES)
        check_targets(tables=tables, others=self.files, inputs=inputs)

    def deliver(
        self,
        result: "Result",
        *,
        extras: Mapping[str, Any] | None = None,
        sections: Sequence[str] = (),
        evidence: "Evidence | None" = None,
    ) -> None:
        """Print the result and write its files. `extras` join the JSON, `sections` the summary."""
        lines = "\n\n".join([result.summary(), *sections]).splitlines()
        if self.as_json:
            show_json({**result.to_dict(), **(extras or {})})
        else:
            text = "\n".join(line for line in lines if not line.startswith(_NOTE))
            show(re.sub("\n{3,}", "\n\n", text).rstrip())
        notes = [line.removeprefix(_NOTE) for line in lines if line.startswith(_NOTE)]
        say_notes([*notes, *(evidence.notes if evidence else ())])
        self.write_files(result, evidence)

    def write_files(self, result: "Result", evidence: "Evidence | None" = None) -> None:
        if self.save:
            result.save(self.save)
            say_written(self.save)
        if self.plot:
            from unmix.plots.canvas import save_picture

            save_picture(result, self.plot)
            say_written(self.plot)
        if self.report:
            from unmix.report.page import write_report

            command = shlex.join(["unmix", *(self.context.obj or ())])
            write_report(result, self.report, command=command, evidence=evidence)
            say_written(self.report)


def check_targets(
    *,
    tables: Sequence[Path | None] = (),
    others: Sequence[Path | None] = (),
    inputs: Iterable[Path] = (),
) -> None:
    """Refuse to write over an input, twice to one file, or into a folder that is not there."""
    from unmix.streaming.folders import would_read

    for table in tables:
        _check_suffix(table, _TABLES)
    sources, taken = set(map(_identity, inputs := list(inputs))), set()
    for target in (*others, *tables):
        if target is None or str(target) == "-":
            continue
        if target.is_dir() or not target.parent.is_dir():
            problem = "it is a folder" if target.is_dir() else "its folder does not exist"
            raise InputError(f"Cannot write {target}: {problem}.")
        if (identity := _identity(target)) in sources:
            raise InputError(f"{target} is an input, so is never overwritten. Choose another name.")
        for given in inputs:
            if would_read(given, target):
                raise InputError(
                    f"{target} would be read as data the next time, since it is within {given}. "
                    "Choose another folder."
                )
        if identity in taken:
            raise InputError(f"Two outputs would both be written to {target}.")
        taken.add(identity)


def _identity(path: Path) -> object:
    """What two names of one file have in common, whether linked or redirected to standard input."""
    try:
        status = os.fstat(0) if str(path) == "-" else path.stat()
    except OSError:
        return path.resolve()
    return status.st_dev, status.st_ino


def _check_suffix(path: Path | None, suffixes: Sequence[str]) -> None:
    if path is not None and path.suffix.lower() not in suffixes:
        raise InputError(f"Cannot write {path}: end its name in {', '.join(suffixes[:3])}.")
