import csv
import json
from dataclasses import asdict, fields
from pathlib import Path

import pytest

import simulations
from csi_theory.cli.simulate import simulate
from paper_figs import simulation
from simulations.settings import RidgeSettings

SMALL = ("--repeats", 2, "--rounds", 2, "--tests", 200, "--at-examples", 60)


def test_every_setting_is_a_flag():
    assert {field.name for field in fields(RidgeSettings)} <= {p.name for p in simulate.params}


@pytest.mark.usefixtures("png_only")
def test_table_files_and_default_folder(csi, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = csi("simulate", *SMALL, "--examples", "20,60", "--eps", "0", "--seed-size", 20)
    assert result.status == 0 and "ties" in result.err
    assert max(map(len, result.out.splitlines())) <= 80
    assert [line[:2] for line in result.out.splitlines()[3:6]] == ["5a", "5a", "5b"]
    assert "none" in result.out.splitlines()[3]
    assert (tmp_path / "out/figure5/figure5.png").read_bytes().startswith(b"\x89PNG")


def test_numbers_as_people_type_them_give_the_same_json_and_files(csi, tmp_path):
    def run(name, examples, eps):
        flags = ("--examples", examples, "--eps", eps, "--out", tmp_path / name, "--json")
        return json.loads(csi("simulate", *SMALL, *flags).out)

    clean = run("clean", "1000", "0.1,0.25")
    assert run("typed", " 1,000", "1/4, 10%") == clean
    for file in (tmp_path / "clean").iterdir():
        assert file.read_bytes() == (tmp_path / "typed" / file.name).read_bytes()
    with (tmp_path / "clean/simulation.csv").open() as lines:
        means = [float(row["mean"]) for row in csv.DictReader(lines)]
    assert means == [row["mean"] for row in clean["rows"]]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--eps", "0.5"), "--eps must be"),
        (("--eps", "0,2"), "did you mean 0.2"),
        (("--at-eps", "nan"), "--at-eps"),
        (("--examples", "2,500"), "ambiguous"),
        (("--examples", "1,2,3,4,5,6,7"), "at most 6"),
        (("--repeats", "1"), "--repeats"),
        (("--penalty", "0"), "--penalty"),
        (("--step", "50"), "cannot be cut"),
        (("--rounds", "900"), "the limit is 1,001"),
        (("--examples", "1000000"), "one repeat would hold"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(csi, tmp_path, flags, cause):
    result = csi("simulate", "--out", tmp_path / "out", *flags)
    assert result.status == 2 and cause in result.err and result.err.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_the_function_gives_what_the_command_prints_and_writes_nothing(csi, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(simulation, "draw_simulation", lambda folder: None)
    small = {"repeats": 2, "rounds": 2, "tests": 200, "at_examples": 60}
    result = simulations.simulate(examples=[60, 20], eps=0.1, **small)
    line = result.plot().axes[1].lines[0]
    assert [*line.get_ydata()] == [row["mean"] for row in result.rows() if row["panel"] == "b"]
    assert not any(tmp_path.iterdir())
    flags = ["simulate", *SMALL, "--examples=20,60", "--eps=0.1"]
    assert csi(*flags).out == f"{result}\n"
    assert json.loads(csi(*flags, "--json").out) == result.to_dict()


def test_the_recorded_run_has_the_default_settings():
    file = Path(simulation.__file__).parent / "recorded/figure5/simulation.json"
    assert json.loads(file.read_text())["settings"] == json.loads(
        json.dumps(asdict(RidgeSettings()))
    )
