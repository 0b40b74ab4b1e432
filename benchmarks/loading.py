"""CPU time and memory to read and check data files of 100,000 and 1,000,000 rows."""

import tempfile
import time
from multiprocessing import get_context
from pathlib import Path
from resource import RUSAGE_SELF, getrusage

from csi_theory import Task
from csi_theory.datasets.data_files import FileData, read_files
from csi_theory.datasets.readers import FileFormat


def load(files):
    began, before = time.process_time(), getrusage(RUSAGE_SELF).ru_maxrss
    FileData.of(read_files(files, FileFormat()), Task()).copies(Task())
    return time.process_time() - began, (getrusage(RUSAGE_SELF).ru_maxrss - before) / 1024


if __name__ == "__main__":
    for rows in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as name, get_context("spawn").Pool(1) as pool:
            small, large = Path(name, "small.csv"), Path(name, "large.txt")
            files = {"labelled": [small], "unlabelled": [large], "test": []}
            lines = (f"{n:08},{f'{n:08}'[::-1]}\n" for n in range(rows))
            small.write_text("problem,label\n" + "".join(lines))
            large.write_text("0" * 16)
            seconds, megabytes = pool.apply(load, [files])
        print(f"{rows:9,} rows  {seconds:5.1f} s  {megabytes:4.0f} MB")
