"""Where the paper's sweep file lies."""

from pathlib import Path

FILE = Path(__file__).with_name("paper.toml")
