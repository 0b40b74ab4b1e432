"""Bytes as text."""

import json
import unicodedata

MARKED_ENCODINGS = ("utf-8-sig", "utf-16", "utf-32")


def decode(data: bytes, encoding: str | None = None) -> str:
    """In the encoding of its byte-order mark, or else `encoding` or UTF-8; lines end in LF."""
    named = json.detect_encoding(data)
    text = data.decode(named if named in MARKED_ENCODINGS else encoding or named)
    # Files that were joined can hold a byte-order mark on any line, and DOS ends one with Ctrl-Z.
    text = text.replace("\ufeff", "").rstrip("\x1a")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def normalise(text: str) -> str:
    """One spelling for text that looks the same: NFC, with no-break spaces as plain ones."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\u202f", " ")
