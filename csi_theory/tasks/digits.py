"""Strings of decimal digits: drawing them, and reading them as people type them."""

import re
import unicodedata
from random import Random

MOST_DIGITS = 2000  # a product then stays under Python's limit of 4,300 for int <-> str

_GROUPED = re.compile(
    r"[1-9]\d{0,2}([,_'’ ])\d{3}(\1\d{3})*"  # 1,234,567
    r"|[1-9]\d{0,2}(\.\d{3}){2,}"  # 1.234.567; a single point could be a decimal one
    r"|[1-9]\d?(,\d\d)+,\d{3}"  # 12,34,567
    r"|\d( \d)+",  # 1 2 3
    re.ASCII,
)


def random_digits(length: int, rng: Random) -> str:
    return str(rng.randrange(10**length)).zfill(length)


def random_number(length: int, rng: Random) -> str:
    """Digits with no leading zero, unless there is only one."""
    return str(rng.randrange(10 ** (length - 1) if length > 1 else 0, 10**length))


def ascii_digits(text: str) -> str:
    """Fold decimal digits, such as full-width ones, and no more: NFKC would read 2² as 22."""
    return "".join(str(unicodedata.decimal(c, c)) for c in text)


def read_digits(text: str, most: int = MOST_DIGITS) -> str:
    """The digits of a whole number, leading zeros kept.

    >>> read_digits(" 1,234,567 ")
    '1234567'
    """
    if not (text.isascii() and text.isdigit()):
        text = ascii_digits(" ".join(text.split()))
        if _GROUPED.fullmatch(text):
            text = re.sub(r"\D", "", text)
        elif re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text):
            raise ValueError(f"{text!r} is ambiguous; write {text.replace('.', '')} if it is whole")
        elif not (text.isascii() and text.isdigit()):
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
