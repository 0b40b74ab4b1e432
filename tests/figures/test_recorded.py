"""The results that ship with the package, and the page that shows them."""

import fnmatch
import runpy
import tomllib
from itertools import chain
from pathlib import Path

from csi_theory.store.manifest import Manifest
from csi_theory.store.results import Results
from csi_theory.sweeps.file import expand
from paper_figs import beyond
from paper_figs.claims import NOT_RUN, claims
from paper_figs.records import RECORDED, read_runs, record, unpack
from paper_figs.study import Study

ROOT = Path(__file__).parents[2]


def test_every_claim_has_its_runs_under_todays_presets(recorded_study):
    study = recorded_study
    assert [claim for claim in claims(study) if claim.verdict == NOT_RUN] == []
    assert [len(runs) for runs in study.main.values()] == [3] * 7
    assert [len(runs) for grid in study.ablations.values() for runs in grid.values()] == [3] * 18


def test_they_are_small_and_hold_no_weights():
    files = [file for file in RECORDED.rglob("*") if file.is_file()]
    assert sum(file.stat().st_size for file in files) < 5_000_000
    assert len(files) < 20
    assert {file.suffix for file in files} == {".csv", ".json"}


def test_each_run_of_the_sweep_past_the_paper_is_one_recorded_line(recorded_study):
    panels = [*chain(*beyond.PANELS.values()), *beyond.RIVAL_PANELS]
    cells = expand(tomllib.loads((ROOT / "examples/beyond.toml").read_text()), ROOT / "examples")
    places = {name.removesuffix("seed=0")[:-1] for name, _ in cells if name.endswith("seed=0")}
    named = {place: fnmatch.filter(places, place) for p in panels for place in p.places.values()}
    assert {len(found) for found in named.values()} == {1}
    assert {found for (found,) in named.values()} == places
    assert {len(recorded_study.at(place)) for place in named} == {3}


def test_the_docs_show_the_computed_tables(recorded_runs, recorded_study):
    unaided = Study.of(recorded_runs, "unaided")
    trained = [claim for claim in claims(unaided) if claim.figure in (2, 3, 4, 6, 7)]
    (lacking,) = (claim for claim in trained if claim.verdict == NOT_RUN)
    assert len(trained) == 26 and "two-and-two" in lacking.statement  # those runs predate the slice
    script = runpy.run_path(str(ROOT / "benchmarks/results_page.py"))
    for table in script["tables"](recorded_study, unaided):
        assert table in (ROOT / "docs/results.md").read_text(encoding="utf-8")


def test_runs_come_back_as_they_were_recorded_and_replace_only_their_own_name(tmp_path):
    stored, packed = ROOT / "tests/runs/stored/format-2", tmp_path / "packed"
    packed.mkdir()
    for name in ("cups", "data-files"):
        assert record(f"a/{name}", stored / name, packed) == [f"a/{name}"]
    record("ab", stored / "cups", packed)
    unpack("a", tmp_path / "a", packed)
    assert Results.read(tmp_path / "a/data-files") == Results.read(stored / "data-files")
    for name in ("config.json", "attempts.json"):
        assert (tmp_path / "a/cups" / name).read_text() == (stored / "cups" / name).read_text()

    record("a", stored / "data-files", packed)
    assert [*read_runs(packed)] == [Path("a"), Path("ab")]
    assert read_runs(packed)[Path("ab")] == Results.read(stored / "cups")


def test_a_recorded_run_gives_its_config_back_to_csi_run(csi, recorded_runs, tmp_path):
    name = "addition/strategy=unfiltered,seed=1"
    assert name in csi("recorded", "addition").out.splitlines()
    assert csi("recorded", name, "--out", tmp_path).status == 0
    assert Manifest.read(tmp_path / "config.json").config == recorded_runs[Path(name)].config
    for words, cause in (([name, "--out", tmp_path], "not empty"), (["add"], "no recorded run")):
        result = csi("recorded", *words)
        assert result.status == 2 and cause in result.err
