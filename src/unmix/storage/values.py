"""The types that a schema is made of. Each writes a value as strict JSON, and checks it on reading.

What is written means the same after any JSON tool has been through it. So nothing rests on the
order of keys, on 1.0 against 1, on the sign of zero, or on a number that a double cannot hold.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

Sizes = dict[str, int]  # the lengths of the named axes met so far

_NOT_FINITE = ("nan", "inf", "-inf")
_LARGEST_EXACT = 2**53


class Type(Protocol):
    def write(self, value: Any) -> Any: ...
    def read(self, node: Any, place: str, sizes: Sizes) -> Any:
        """Return the value, or raise a ValueError that names the place."""


def _expect(holds: bool, place: str, wanted: str) -> None:
    if not holds:
        raise ValueError(f"{place} must be {wanted}")


@dataclass(frozen=True)
class Plain:
    kind: type[str] | type[bool]

    def write(self, value: Any) -> Any:
        return self.kind(value)

    def read(self, node: Any, place: str, sizes: Sizes) -> Any:
        _expect(type(node) is self.kind, place, "text" if self.kind is str else "true or false")
        return node


class Integer:
    def write(self, value: Any) -> int | str:
        return int(value) if abs(value) <= _LARGEST_EXACT else str(int(value))

    def read(self, node: Any, place: str, sizes: Sizes) -> int:
        is_spelled = isinstance(node, str) and node.removeprefix("-").isdecimal()
        _expect(is_spelled or (type(node) is float and node.is_integer()), place, "a whole number")
        return int(node)


@dataclass(frozen=True)
class Array:
    """Nested lists, or a lone number. Axes of one name have one length; "..." is any others."""

    axes: str
    dtype: type[float] | type[int] | type[str] = float

    def write(self, value: Any) -> Any:
        array = np.asarray(value, dtype=self.dtype)
        if self.dtype is not float:
            return array.tolist()
        entries = np.array(array + 0.0, dtype=object)  # the sum drops the sign of a zero
        odd = ~np.isfinite(array)
        entries[odd] = [repr(number) for number in array[odd].tolist()]
        return entries.tolist()

    def read(self, node: Any, place: str, sizes: Sizes) -> Any:
        array, axes = self._entries(node, place), self.axes.removesuffix("...").split()
        if not array.size:  # an empty list does not show its later axes
            array = array.reshape(array.shape + (0,) * (len(axes) - array.ndim))
        if not self.axes.endswith("..."):
            _expect(array.ndim == len(axes), place, f"of shape ({', '.join(axes)})")
        for axis, length in zip(axes, array.shape, strict=False):
            wanted = sizes.setdefault(axis, length)
            _expect(length == wanted, place, f"{wanted} long on its axis {axis}, not {length}")
        return array if array.ndim else array.item()

    def _entries(self, node: Any, place: str) -> np.ndarray:
        entries = np.array(node, dtype=object)
        others = [entry for entry in entries.ravel().tolist() if type(entry) is not float]
        if self.dtype is str:
            _expect(sum(type(entry) is str for entry in others) == entries.size, place, "text")
            return entries
        _expect(all(entry in _NOT_FINITE for entry in others), place, "numbers, in even rows")
        numbers = entries.astype(float)
        if self.dtype is float:
            return numbers
        are_whole = (np.abs(numbers) <= _LARGEST_EXACT) & (numbers == np.rint(numbers))
        _expect(bool(are_whole.all()), place, "whole numbers")
        return numbers.astype(np.int64)


TEXT, FLAG, INTEGER, NUMBER = Plain(str), Plain(bool), Integer(), Array("")


@dataclass(frozen=True)
class List:
    """Read as a tuple. Each item's own axes are independent of the others'."""

    item: Type

    def write(self, value: Any) -> list[Any]:
        return [self.item.write(each) for each in value]

    def read(self, node: Any, place: str, sizes: Sizes) -> tuple[Any, ...]:
        _expect(isinstance(node, list), place, "a list")
        return tuple(
            self.item.read(each, f"{place}[{i}]", {**sizes}) for i, each in enumerate(node)
        )


@dataclass(frozen=True)
class Optional:
    """A key that is left out if its value is None."""

    value: Type


class Object:
    """Read as a dictionary. A key that it does not list is ignored, so that keys can be added."""

    def __init__(self, **keys: Type | Optional) -> None:
        self.types = {key: t.value if isinstance(t, Optional) else t for key, t in keys.items()}
        self.required = [key for key, t in keys.items() if not isinstance(t, Optional)]

    def write(self, value: Mapping[str, Any]) -> dict[str, Any]:
        if unknown := value.keys() - self.types.keys():
            raise TypeError(f"The schema has no place for {', '.join(sorted(unknown))}.")
        return {
            key: kind.write(value[key])
            for key, kind in self.types.items()
            if key in self.required or value.get(key) is not None
        }

    def read(self, node: Any, place: str, sizes: Sizes) -> dict[str, Any]:
        _expect(isinstance(node, dict), place, "an object")
        for key in self.required:
            _expect(key in node, f"{place}.{key}", "given")
        return {
            key: kind.read(node[key], f"{place}.{key}", sizes)
            for key, kind in self.types.items()
            if key in self.required or node.get(key) is not None
        }


@dataclass(frozen=True)
class Named:
    """An object whose keys are free, and in no order."""

    value: Type

    def write(self, value: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.value.write(each) for name, each in value.items()}

    def read(self, node: Any, place: str, sizes: Sizes) -> dict[str, Any]:
        _expect(isinstance(node, dict), place, "an object")
        return {key: self.value.read(each, f"{place}.{key}", sizes) for key, each in node.items()}


class Entries:
    """A dictionary whose order matters, or whose keys are not text: a list of key and value."""

    def __init__(self, key: Type, value: Type) -> None:
        self.entries = List(Object(key=key, value=value))

    def write(self, value: Mapping[Any, Any]) -> list[Any]:
        return self.entries.write({"key": key, "value": each} for key, each in value.items())

    def read(self, node: Any, place: str, sizes: Sizes) -> dict[Any, Any]:
        return {entry["key"]: entry["value"] for entry in self.entries.read(node, place, sizes)}


class Literal:
    """A value that keeps its type, such as a series' name. A bare whole number is an integer."""

    def write(self, value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        match value:
            case float() if value.is_integer() or not math.isfinite(value):
                return {"real": NUMBER.write(value)}
            case int() if abs(value) > _LARGEST_EXACT:
                return {"integer": INTEGER.write(value)}
            case None | str() | int() | float():
                return value
            case list() | tuple():
                return List(self).write(value)
            case np.ndarray():
                return {"real": Array("...").write(value)}
            case Mapping():
                return {"entries": Entries(self, self).write(value)}
        raise TypeError(f"A {type(value).__name__} cannot be saved.")

    def read(self, node: Any, place: str, sizes: Sizes) -> Any:
        match node:
            case float() if node.is_integer():
                return int(node)
            case {"real": value}:
                return Array("...").read(value, place, sizes)
            case {"integer": value}:
                return INTEGER.read(value, place, sizes)
            case {"entries": value}:
                return Entries(self, self).read(value, place, sizes)
            case list():
                return List(self).read(node, place, sizes)
        _expect(not isinstance(node, dict), place, "a literal")
        return node


LITERAL = Literal()


class Expression:
    """Arithmetic on columns, read as the tuples of `unmix.data.formulas.expressions`."""

    def __init__(self) -> None:
        self.forms = {
            "column": Object(column=TEXT),
            "constant": Object(constant=LITERAL),
            "apply": Object(apply=TEXT, arguments=List(self)),
            "transform": Object(
                transform=TEXT,
                arguments=List(self),
                options=Named(self),
                formulaic_state=Named(LITERAL),
            ),
        }

    def write(self, value: tuple[Any, ...]) -> dict[str, Any]:
        form = self.forms[value[0]]
        return form.write(dict(zip(form.types, value[1:], strict=True)))

    def read(self, node: Any, place: str, sizes: Sizes) -> tuple[Any, ...]:
        names = [name for name in self.forms if isinstance(node, dict) and name in node]
        _expect(len(names) == 1, place, f"one of {', '.join(self.forms)}")
        return names[0], *self.forms[names[0]].read(node, place, sizes).values()
