"""The results that ship with the package, and the page that shows them."""

import re
from pathlib import Path

import pytest

from csi_theory.store.results import read_config
from csi_theory.sweeps.file import read_sweep
from paper_figs.claims import claims
from paper_figs.draw import RECORDED
from paper_figs.page import claims_page
from paper_figs.study import identity, read_study
from paper_figs.verdicts import NOT_RUN

ROOT = Path(__file__).parents[2]


def test_every_claim_has_its_runs_under_todays_presets():
    study = read_study(RECORDED)
    assert [claim for claim in claims(study) if claim.verdict == NOT_RUN] == []
    assert [len(runs) for runs in study.main.values()] == [3] * 7
    assert [len(runs) for grid in study.ablations.values() for runs in grid.values()] == [3] * 18


def test_they_are_small_and_hold_no_weights():
    files = [file for file in RECORDED.rglob("*") if file.is_file()]
    assert sum(file.stat().st_size for file in files) < 4_000_000
    assert {file.suffix for file in files} == {".csv", ".json"}


def test_the_sweep_past_the_paper_is_recorded_as_it_stands():
    def key(config):
        return identity(config, ["source_hash"]), config.seed

    # Unfinished runs count: a vote that stalls ends early.
    recorded = {key(read_config(file.parent)) for file in RECORDED.rglob("config.json")}
    cells = read_sweep(ROOT / "examples" / "beyond.toml")
    assert [cell.name for cell in cells if key(cell.config) not in recorded] == []


@pytest.mark.parametrize("head", ["| figure |", "| picture |"])
def test_the_docs_show_the_computed_tables(head):
    page = claims_page(read_study(RECORDED))
    table = page[page.index(head) :].split("\n\n")[0]
    assert table in (ROOT / "docs" / "results.md").read_text(encoding="utf-8")


def test_the_docs_show_the_unaided_verdicts_on_the_training_runs():
    rows = claims_page(read_study(RECORDED, "unaided")).splitlines()
    wanted = [row for row in rows if re.match(r"\| [23467] \| [A-Z]", row)]
    assert len(wanted) == 23 and not any(NOT_RUN in row for row in wanted)
    assert "\n".join(wanted) in (ROOT / "docs" / "results.md").read_text(encoding="utf-8")
