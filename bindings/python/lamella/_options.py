"""Checks keyword arguments, and puts them in the form that the extension takes."""

import operator
from collections.abc import Iterable

from . import _lamella

Size = int | str
Names = str | Iterable[str]


def count(option: str, value: int | None) -> int:
    """A positive number, or 0 for the default."""
    if value is None:
        return 0
    if operator.index(value) < 1:
        raise ValueError(f"{option} must be at least 1, not {value}")
    return operator.index(value)


def size(option: str, value: Size | None) -> int:
    return _lamella.parse_size(option, value) if isinstance(value, str) else count(option, value)


def names(value: Names | None) -> tuple[bytes, ...] | None:
    """A single string is one name."""
    if value is None:
        return None
    listed = [value] if isinstance(value, str) else list(value)
    if not all(isinstance(name, str) for name in listed):
        raise TypeError("column names must be strings")
    return tuple(name.encode(errors="surrogateescape") for name in listed)
