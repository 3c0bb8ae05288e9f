"""Run the command line inside the test's own process."""

import contextlib
import io
import json
import re
import shlex
from typing import NamedTuple

import pytest

from unmix.cli import main


class Run(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    def advised(self, option):
        """Each advice to pass the option with a value, split as a shell would."""
        found = re.findall(rf"(?<!\S){option} (?:'[^']*'|\"[^\"]*\"|[^\s'\"])+", self.err)
        assert found, self.err
        return [shlex.split(each) for each in found]


def run(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with (
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        pytest.raises(SystemExit) as stop,
    ):
        main([str(argument) for argument in arguments])
    return Run(stop.value.code, out.getvalue(), err.getvalue())
