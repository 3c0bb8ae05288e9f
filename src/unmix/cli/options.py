"""How commands declare their options, and the few that all of them share."""

import dataclasses
import functools
import inspect
import re
from collections.abc import Callable, Collection
from typing import Annotated, Any

import typer

from unmix.errors import InputError


def option(names: str, metavar: str, description: str, **more: Any) -> Any:
    """Declare an option that takes a value. `names` are separated by a space."""
    return typer.Option(*names.split(), metavar=metavar, help=description, **more)


def flag(name: str, description: str) -> Any:
    return typer.Option(name, help=description)


Seed = Annotated[int, option("--seed", "N", "Seed for every random choice.", min=0)]
Json = Annotated[bool, flag("--json", "Print the result as JSON, and nothing else.")]
Columns = Annotated[
    list[str] | None, option("--column -c", "COLUMN", "A column to use, or several: a,b.")
]


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a dataclass as one parameter, whose fields Typer sees as options."""
    groups: dict[str, Any] = {}
    flat: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            flat += inspect.signature(groups[name]).parameters.values()
        else:
            flat.append(parameter)

    @functools.wraps(command)
    def gathered(**given: Any) -> None:
        for name, group in groups.items():
            fields = {field.name: given.pop(field.name) for field in dataclasses.fields(group)}
            given[name] = group(**fields)
        command(**given)

    signature = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in flat])
    gathered.__signature__ = signature  # type: ignore[attr-defined]
    gathered.__annotations__ = {each.name: each.annotation for each in flat}
    return gathered


def in_use(context: typer.Context, names: Collection[str]) -> list[str]:
    """Those of the named options, such as --test, that the user has moved from their defaults."""
    return [
        each.opts[0]
        for each in context.command.params
        if each.opts[0] in names and context.params[str(each.name)] not in (each.default, ())
    ]


def numbers(name: str, text: str) -> list[float | None]:
    """Read numbers separated by commas or colons, with None for each place left empty."""
    try:
        return [float(cell) if cell.strip() else None for cell in re.split("[,:]", text)]
    except ValueError:
        raise InputError(f"{name} takes numbers separated by commas, not {text!r}.") from None


def two_limits(name: str, text: str | None) -> tuple[float | None, ...] | None:
    if text is None:
        return None
    if len(limits := numbers(name, text)) != 2:
        raise InputError(f"{name} takes LOW,HIGH. Write 0, or ,100 for a limit on one side.")
    return tuple(limits)
