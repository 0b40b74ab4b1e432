import os
import subprocess
import sys

from paper_figs import PAPER_SWEEP
from paper_figs.certificate import certificate_figure

ROWS = [
    {"size": "8", "certified": 0.97, "upper": 1.0, "proved": True},
    {"size": "9..12", "certified": 0.6, "upper": 0.8, "proved": True},
    {"size": "3x2", "certified": 0.3, "upper": 0.5, "proved": False},
]


def test_only_a_proved_bound_is_drawn_as_one(tmp_path):
    figure = certificate_figure(ROWS)
    (axes,) = figure.axes
    assert [label.get_text() for label in axes.get_xticklabels()] == ["8", "9..12", "3x2"]
    assert sorted(line.get_ydata()[0] for line in axes.lines) == [0.5, 0.6, 0.8, 0.97, 1]
    assert [bool(band.get_hatch()) for band in axes.collections] == [False, False, True]
    assert figure._repr_png_().startswith(b"\x89PNG")
    figure.savefig(tmp_path / "mine.pdf")
    assert b"/Type3" not in (tmp_path / "mine.pdf").read_bytes()


def test_a_notebooks_backend_is_not_needed():
    script = f"import paper_figs.certificate as c; c.certificate_figure({ROWS})._repr_png_()"
    backend = {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}
    command = [sys.executable, "-c", script]
    subprocess.run(command, env=os.environ | backend, cwd=PAPER_SWEEP.parents[1], check=True)
