import json
import shutil

import pytest

from paper_figs.records import unpack


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    unpack("run-length/strategy=unfiltered,seed=0", folder)
    return folder


@pytest.fixture
def run(tmp_path, recorded):
    """A recorded run, with these rows in its counts.csv."""

    def write(*rows):
        shutil.copytree(recorded, tmp_path, dirs_exist_ok=True)
        head = (recorded / "counts.csv").read_text().splitlines()[0]
        (tmp_path / "counts.csv").write_text("\n".join([head, *rows]) + "\n")
        return tmp_path

    return write


def test_a_recorded_run(csi, recorded):
    words = csi("bounds", "--run", recorded).out
    assert "in 8 of 8 rounds" in " ".join(words.split())
    assert max(map(len, words.splitlines())) <= 80


def test_a_round_pools_its_sizes_and_leaves_out_those_without_true_labels(csi, run):
    folder = run("1,5,99,39,0,60,120,6,2,7", "1,6,40,0,0,40,130,4,3,5", "1,7,9,0,0,9,18,,,")
    data = json.loads(csi("bounds", "--run", folder, "--json").out)
    rates = {"m": 2.5, "eps": 0.04, "xi": 0.05, "noise_bound": 0.15, "noise": 0.12}
    assert (data["rounds"], data["unscored"]) == ([{"round": 1, "accepted": 100} | rates], 9)
    assert "9 examples without true labels" in " ".join(csi("bounds", "--run", folder).out.split())


def test_counts_that_break_the_bound_are_not_said_to_keep_it(csi, run):
    assert "in 0 of 1 " in csi("bounds", "--run", run("1,5,9,0,0,9,18,1,0,2")).out.replace(
        "\n", " "
    )


@pytest.mark.parametrize(
    ("rows", "why"),
    [(["1,5,9,0,0,9,18,,,"], "no true labels"), (["1,5,9,9,0,0,0,0,0,0"], "has accepted")],
)
def test_a_run_without_rates_says_so(csi, run, rows, why):
    result = csi("bounds", "--run", run(*rows))
    assert result.status == 0 and "no measured rates" in result.out
    assert why in " ".join(result.out.split())
    assert json.loads(csi("bounds", "--run", run(*rows), "--json").out)["rounds"] == []


def test_what_cannot_be_shown_is_refused_in_one_line(csi, run, recorded, tmp_path):
    for flags, cause in [
        ([tmp_path / "nowhere"], "not a run directory"),
        ([run("1,5,9,0,0,9,18,nan,0,0")], "damaged"),
        ([recorded, "--eps", "0.1"], "takes no --eps"),
        ([recorded, "--latex"], "takes no --latex"),
    ]:
        result = csi("bounds", "--run", *flags)
        assert (result.status, result.err.count("\n")) == (2, 1) and cause in result.err
