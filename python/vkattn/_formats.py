"""Quantised keys and values, which come as uint8 with a row's blocks on the last axis."""

from collections.abc import Mapping
from typing import Any, Literal

Format = Literal["q8_0", "q4_0", "q4_1", "q5_0", "q5_1", "iq4_nl"]

BLOCK_COLUMNS = 32
BLOCK_BYTES = {"q8_0": 34, "q4_0": 18, "q4_1": 20, "q5_0": 22, "q5_1": 24, "iq4_nl": 18}
APPENDABLE = ("q8_0", "q4_0")


def check_name(name: str, value: Any) -> str:
    if not isinstance(value, str) or value not in BLOCK_BYTES:
        raise ValueError(f"{name} is {value!r}; it must be None or one of {', '.join(BLOCK_BYTES)}")
    return value


def of_operand(operand: str, options: Mapping[str, Any]) -> str | None:
    return options[operand + "_format"] if operand in ("k", "v") else None


def columns(size: int, block_format: str | None) -> int:
    """The elements in so much of a tensor's last axis. With a format, that is whole blocks."""
    return size if block_format is None else size // BLOCK_BYTES[block_format] * BLOCK_COLUMNS
