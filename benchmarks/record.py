"""Add runs to the recorded results: record.py NAME FOLDER

FOLDER is one run, or holds runs at any depth. They replace whatever was recorded under NAME, so an
empty FOLDER removes those runs.
"""

import sys
from pathlib import Path

from paper_figs.records import record

if __name__ == "__main__":
    name, folder = sys.argv[1:]
    print("\n".join(record(name, Path(folder))))
