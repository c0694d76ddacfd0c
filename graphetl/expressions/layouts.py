"""Compile strptime layouts into programs for `date_kernels`."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from graphetl.arrays.types import I64
from graphetl.expressions import date_kernels as kernels
from graphetl.expressions.text_kernels import MAX_SAFE_DIGITS


class Instruction(NamedTuple):
    """One step of a layout. `date_kernels` describes the opcodes."""

    opcode: int
    field: int = kernels.NO_FIELD
    minimum: int = 0
    maximum: int = 0
    width: int = 0


class Program(NamedTuple):
    """Alternative layouts, as the kernel takes them."""

    instructions: I64
    layout_starts: I64


def _match_digits(field: int, minimum: int, maximum: int, width: int = 2) -> Instruction:
    return Instruction(kernels.DIGITS, field, minimum, maximum, width)


def _match_name(field: int, first: str, last: str) -> Instruction:
    return Instruction(kernels.NAME, field, kernels.NAMES.index(first), kernels.NAMES.index(last))


_MAX_YEAR = 262_142
_MAX_TIMESTAMP = 8 * 10**12  # about that year
_DIRECTIVES = {
    "Y": _match_digits(kernels.YEAR, 0, _MAX_YEAR, width=4),
    "C": _match_digits(kernels.CENTURY, 0, 99),
    "y": _match_digits(kernels.SHORT_YEAR, 0, 99),
    "q": _match_digits(kernels.QUARTER, 1, 4, width=1),
    "m": _match_digits(kernels.MONTH, 1, 12),
    "B": _match_name(kernels.MONTH, "january", "december"),
    "d": _match_digits(kernels.DAY, 1, 31),
    "j": _match_digits(kernels.DAY_OF_YEAR, 1, 366, width=3),
    "G": _match_digits(kernels.ISO_YEAR, 0, _MAX_YEAR, width=4),
    "g": _match_digits(kernels.SHORT_ISO_YEAR, 0, 99),
    "V": _match_digits(kernels.ISO_WEEK, 1, 53),
    "U": _match_digits(kernels.SUNDAY_WEEK, 0, 53),
    "W": _match_digits(kernels.MONDAY_WEEK, 0, 53),
    "A": _match_name(kernels.WEEKDAY, "monday", "sunday"),
    "u": _match_digits(kernels.WEEKDAY, 1, 7, width=1),
    "w": _match_digits(kernels.WEEKDAY, 0, 6, width=1),
    "H": _match_digits(kernels.HOUR, 0, 23),
    "I": _match_digits(kernels.HOUR_12, 1, 12),
    "p": _match_name(kernels.MERIDIEM, "am", "pm"),
    "M": _match_digits(kernels.MINUTE, 0, 59),
    "S": _match_digits(kernels.SECOND, 0, 60),  # a leap second is the first second of the next minute
    "f": Instruction(kernels.FRACTION, kernels.NANOSECOND),
    ".f": Instruction(kernels.OPTIONAL_FRACTION, kernels.NANOSECOND),
    **{f"{width}f": Instruction(kernels.FRACTION, kernels.NANOSECOND, width=width) for width in (3, 6, 9)},
    **{f".{width}f": Instruction(kernels.OPTIONAL_FRACTION, kernels.NANOSECOND, width=width) for width in (3, 6, 9)},
    "z": Instruction(kernels.ZONE_OFFSET, kernels.UTC_OFFSET),
    "Z": Instruction(kernels.ZONE_NAME),
    "s": _match_digits(kernels.TIMESTAMP, 0, _MAX_TIMESTAMP, width=MAX_SAFE_DIGITS),
    "%": Instruction(kernels.LITERAL, minimum=ord("%")),
}
_ALIASES = {
    "b": "%B",
    "h": "%B",
    "e": "%d",
    "a": "%A",
    "k": "%H",
    "l": "%I",
    "P": "%p",
    "n": " ",
    "t": " ",
    **dict.fromkeys((":z", "::z", ":::z", "#z"), "%z"),
    "F": "%Y-%m-%d",
    "D": "%m/%d/%y",
    "x": "%m/%d/%y",
    "v": "%d-%B-%Y",
    "R": "%H:%M",
    "T": "%H:%M:%S",
    "X": "%H:%M:%S",
    "r": "%I:%M:%S %p",
    "c": "%A %B %d %T %Y",
}
_RFC_3339 = "+"
_TOKEN = re.compile(r"%[-_0]?(?P<directive>\.?[369]?f|:{1,3}z|#z|.?)|(?P<whitespace>\s+)|.", re.DOTALL)

# A layout with the first field needs one of the others. Without this, `%I:%M` would read the afternoon as the morning.
_REQUIRED_FIELDS = {
    kernels.HOUR_12: {kernels.MERIDIEM},
    kernels.MERIDIEM: {kernels.HOUR_12},
    kernels.MINUTE: {kernels.HOUR, kernels.HOUR_12},
    kernels.SECOND: {kernels.HOUR, kernels.HOUR_12},
    kernels.NANOSECOND: {kernels.SECOND, kernels.TIMESTAMP},
}

_DEFAULT_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%B %d, %Y", "%B %d %Y", "%d-%b-%Y")
_DEFAULT_CLOCKS = ("", "%T%.f", "%T%.f%z", "%R", "%R%z", "%I:%M:%S %p", "%I:%M %p")
_BEFORE_CLOCK = Instruction(kernels.WHITESPACE_OR_T)


@lru_cache(maxsize=256)
def compile_layout(layout: str) -> Program:
    """Compile a `time_format`. An invalid one gives a program that matches nothing."""
    try:
        instructions = _translate_layout(layout)
    except KeyError:
        return _link_layouts([])
    fields = {instruction.field for instruction in instructions}
    if any(field in fields and fields.isdisjoint(required) for field, required in _REQUIRED_FIELDS.items()):
        return _link_layouts([])
    if layout in ("%d%m%Y", "%m%d%Y"):  # stored as a number, such a date has lost its leading zero
        return _link_layouts([instructions, [instructions[0]._replace(width=1), *instructions[1:]]])
    return _link_layouts([instructions])


@cache
def compile_default_layouts() -> Program:
    """Compile the layouts that need no `time_format`."""
    day = _DIRECTIVES["d"]
    separator = Instruction(kernels.DATE_SEPARATOR)
    either_order = [day, separator, day._replace(field=kernels.MONTH), separator, _DIRECTIVES["Y"]]
    dates = [*map(_translate_layout, _DEFAULT_DATES), either_order]
    clocks = [[_BEFORE_CLOCK, *_translate_layout(clock)] if clock else [] for clock in _DEFAULT_CLOCKS]
    return _link_layouts([[*date, *clock, Instruction(kernels.OPTIONAL_UTC)] for date in dates for clock in clocks])


def _translate_layout(layout: str) -> list[Instruction]:
    """Return the instructions of a layout. Raise KeyError for an unknown directive."""
    instructions = []
    for token in _TOKEN.finditer(layout):
        directive = token["directive"]
        if token["whitespace"]:
            instructions.append(Instruction(kernels.WHITESPACE))
        elif directive is None:
            instructions += [Instruction(kernels.LITERAL, minimum=byte) for byte in token[0].encode()]
        elif directive == _RFC_3339:
            instructions += [*_translate_layout("%F"), _BEFORE_CLOCK, *_translate_layout("%T%.f%z")]
        elif directive in _ALIASES:
            instructions += _translate_layout(_ALIASES[directive])
        else:
            instructions.append(_DIRECTIVES[directive])
    return instructions


def _link_layouts(layouts: Sequence[Sequence[Instruction]]) -> Program:
    instructions = [instruction for layout in layouts for instruction in (*layout, Instruction(kernels.END))]
    starts = [0, *accumulate(len(layout) + 1 for layout in layouts)][:-1]
    return Program(np.array(instructions, np.int64).ravel(), np.array(starts, np.int64) * kernels.INSTRUCTION_SIZE)
