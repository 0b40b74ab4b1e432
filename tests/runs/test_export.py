import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

REVERSE = Path(__file__).parents[2] / "examples" / "reverse.py"


def test_text_that_looks_like_a_date_stays_text(csi, folder):
    folder.label("small.csv", [*folder.small, "10-10-0202"])
    csi(*folder.command("--rounds=0"))
    for name, flags in (("default", []), ("typed", ["--parquet"])):
        result = csi("export", folder.out, "--out", folder.path / name, *flags)
        assert "2020-01-01" in pq.read_table(result.out.strip())["label"].to_pylist()
        assert ("as a date" in result.err) == (not flags)


@pytest.mark.parametrize(
    ("flag", "sources"),
    [
        ("--strategy=filtered", ["true", "model"]),
        ("--strategy=oracle", ["true", "oracle"]),
        ("--set=data.noise=0.1", ["noisy", "model"]),
    ],
)
def test_each_label_says_whose_it_is(csi, folder, flag, sources):
    flags = ["--preset=smoke", "--rounds=1", flag, *folder.learner, "--out", folder.out]
    few = ["--set=data.seed_examples=20", "--set=data.examples=5", "--set=test.problems=2"]
    csi("run", REVERSE, *flags, *few)
    file = Path(csi("export", folder.out, "--out", folder.path / "export").out.strip())
    rows = map(json.loads, file.read_text().splitlines())
    assert {(row["round"], row["source"]) for row in rows} == set(enumerate(sources))
