"""The command line. Commands import what they need when they run, so that help is quick."""

import atexit
import gc
import sys
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Annotated

import typer

import unmix
from unmix.advice import call_for
from unmix.cli import experiment, fit, predict, recover, regress
from unmix.cli.console import say, standard_output
from unmix.cli.options import with_option_groups
from unmix.errors import FitWarning, InputError, MissingExtraError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (fit.fit, regress.regress, predict.predict, recover.recover):
    app.command()(with_option_groups(command))
app.add_typer(experiment.app, name="experiment")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"unmix {unmix.__version__}")
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Take data that several hidden sources produced together, and give back the sources."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit. Bad input exits with 2 and one plain message."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    # Collecting numba's and pandas' objects on the way out takes a fifth of a small fit's time.
    atexit.register(gc.freeze)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FitWarning)  # a result's status and notes say the same
        warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
        try:
            with standard_output():
                call_for(True, partial(app, arguments, prog_name="unmix", obj=arguments))
        except (InputError, MissingExtraError) as error:
            say(f"Error: {error}")
            sys.exit(2)
