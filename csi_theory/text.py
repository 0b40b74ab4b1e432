"""Bytes as text."""

import codecs

UTF8 = "utf-8"


def find_encoding(data: bytes) -> str:
    """The encoding that a byte-order mark names, or else the first of these that fits."""
    if data.removeprefix(codecs.BOM_UTF8).isascii():  # most files need no slow import
        return UTF8
    from bs4.dammit import UnicodeDammit

    found = UnicodeDammit(data, user_encodings=[UTF8, "windows-1252", "latin-1"])
    return found.original_encoding or UTF8


def decode(data: bytes, encoding: str | None = None) -> str:
    """The text, with every line ending in LF."""
    text = data.decode(encoding or find_encoding(data))
    # Files that were joined can hold a byte-order mark on any line, and DOS ends one with Ctrl-Z.
    text = text.replace("\ufeff", "").rstrip("\x1a")
    return text.replace("\r\n", "\n").replace("\r", "\n")
