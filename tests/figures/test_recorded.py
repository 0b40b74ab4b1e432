"""The results that ship with the package, and the page that shows them."""

from pathlib import Path

from paper_figs.claims import claims
from paper_figs.draw import RECORDED
from paper_figs.page import claims_page
from paper_figs.study import read_study
from paper_figs.verdicts import NOT_RUN


def test_every_claim_has_its_runs_under_todays_presets():
    study = read_study(RECORDED)
    assert [claim for claim in claims(study) if claim.verdict == NOT_RUN] == []
    assert [len(runs) for runs in study.main.values()] == [3] * 7
    assert [len(grid) for grid in study.ablations.values()] == [9, 9]


def test_they_are_small_and_hold_no_weights():
    files = [file for file in RECORDED.rglob("*") if file.is_file()]
    assert sum(file.stat().st_size for file in files) < 3_000_000
    assert {file.suffix for file in files} == {".csv", ".json"}


def test_the_docs_show_the_computed_claims():
    page = claims_page(read_study(RECORDED))
    table = page[page.index("| figure |") :].split("\n\n")[0]
    assert table in (Path(__file__).parents[2] / "docs" / "results.md").read_text(encoding="utf-8")
