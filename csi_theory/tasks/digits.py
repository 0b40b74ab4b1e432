"""Strings of decimal digits: drawing them, and reading them as people type them."""

import re
from random import Random

from csi_theory.numerals import ascii_digits, ungroup

MOST_DIGITS = 2000  # a product then stays under Python's limit of 4,300 for int <-> str


def random_digits(length: int, rng: Random) -> str:
    return str(rng.randrange(10**length)).zfill(length)


def random_number(length: int, rng: Random) -> str:
    """Digits with no leading zero, unless there is only one."""
    return str(rng.randrange(10 ** (length - 1) if length > 1 else 0, 10**length))


def read_digits(text: str, most: int = MOST_DIGITS) -> str:
    """The digits of a whole number, leading zeros kept.

    >>> read_digits(" 1,234,567 ")
    '1234567'
    """
    if not (text.isascii() and text.isdigit()):
        text = ascii_digits(" ".join(text.split()))
        text = text[::2] if re.fullmatch(r"\d( \d)+", text) else ungroup(text)  # 1 2 3
        if not (text.isascii() and text.isdigit()):
            raise ValueError(f"{text[:40]!r} is not a whole number of 0 or more")
    if len(text) > most:
        raise ValueError(f"a number has {len(text):,} digits; the limit is {most:,}")
    return text


def read_operands(text: str, signs: str, example: str) -> tuple[str, str]:
    """The two numbers on either side of one of `signs`."""
    operands = re.split(f"[{re.escape(signs)}]", text)
    if len(operands) != 2:
        raise ValueError(f"expected two numbers, as in {example}, not {text[:40]!r}")
    return read_digits(operands[0]), read_digits(operands[1])


def read_result(text: str) -> int:
    return int(read_digits(text, most=2 * MOST_DIGITS))
