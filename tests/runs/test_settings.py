import json
from pathlib import Path

import pytest

from csi_theory import InputError, improve, open_run
from csi_theory.cli.options import _read_pairs
from csi_theory.runs.build import build
from csi_theory.runs.spec import RunSpec

REVERSE = Path(__file__).parents[2] / "examples" / "reverse.py"


def resolve(target, settings):
    return build(RunSpec(target, settings=settings))


def schedule(target, **settings):
    return resolve(target, settings).dataset.schedule


@pytest.mark.parametrize("preset", ["laptop", "unaided", "paper"])
def test_the_schedules_are_the_papers(preset):
    addition = schedule("addition", preset=preset)
    assert (addition.seed, addition.rounds[0], addition.rounds[-1]) == (
        [3, 4, 5, 6, 7],
        [8, 9],
        [22, 23],
    )
    run_length = schedule("run-length", preset=preset)
    assert [(r[0], len(r)) for r in run_length.rounds] == [(12 + 9 * t, 9) for t in range(8)]
    assert run_length.tested == list(range(6, 84))
    product = schedule("multiplication", preset=preset)
    assert product.rounds[:2] == [[(3, 1), (1, 3)], [(3, 2), (2, 3), (3, 3)]]
    digits = range(1, 7)
    assert product.tested == [(n, m) for n in digits for m in digits]


def test_doubling_never_outruns_its_parts():
    long = schedule("addition", preset="long")
    assert [sizes[-1] for sizes in long.rounds] == [14, 28, 56, 112, 224, 448, 896]
    assert long.tested[-1] == 1000


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_flags_beat_the_file_which_beats_the_preset(csi, tmp_path, encoding):
    file = tmp_path / "mine.toml"
    text = 'preset = "smoke"\nseed = 5\nrounds = 1\n[train]\nsteps = 7\n'
    file.write_text(text, encoding=encoding, newline="\r\n")
    flags = ["--seed=6", "--set", "data.examples = 1,000", "--dry-run", "--json"]
    config = json.loads(csi("run", "addition", "--config", file, *flags).out)["config"]
    keys = ["seed_sizes", "rounds", "train.steps", "seed", "data.examples"]
    assert [config[key] for key in keys] == ["3..4", 1, 7, 6, 1000]


def test_a_dry_run_and_a_stored_config_can_be_given_back(csi, tmp_path, adder):
    (tmp_path / "plan.toml").write_text(csi("run", "addition", "--preset=smoke", "--dry-run").out)
    for file in (tmp_path / "plan.toml", adder / "config.json"):
        assert build(RunSpec.of("addition", config=file)).config == open_run(adder).config


def test_a_config_shows_only_the_keys_of_its_task_and_learner(csi):
    keys = {
        target: improve(target, dry_run=True).to_dict()["config"].keys()
        for target in (REVERSE, "addition", "multiplication")
    }
    own = {"rule.parts", "rule.cut", "data.shifted_sums"}
    assert keys["multiplication"] - keys[REVERSE] == own | {"adder"}
    more = {"rule.carry", "data.long_runs", "test.more_slices", "model.leading_zero"}
    assert keys["addition"] - keys[REVERSE] == own | more
    assert not [key for key in keys[REVERSE] if key.startswith(("pretrained.", "teaching."))]


def test_a_value_keeps_its_own_quotes(csi):
    for typed, meant in [('Reverse "{problem}"', 'Reverse "{problem}"'), ('"a b"', "a b")]:
        assert _read_pairs(None, None, [f"pretrained.prompt={typed}"]) == {
            "pretrained.prompt": meant
        }


def test_a_dry_run_checks_the_seed_model_and_improve_can_borrow_an_adder(csi, adder):
    result = csi("run", "addition", "--seed-model", adder, "--dry-run")
    assert (result.status, "does not suit" in result.err) == (2, True)
    assert improve("multiplication", preset="smoke", adder=adder, dry_run=True).experiment.borrowed
    with pytest.raises(InputError, match="trained up to size 8"):
        improve("multiplication", adder=adder, dry_run=True)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--set=train.stpes=5", "did you mean train.steps?"),
        ("--set=width=32", "did you mean model.width?"),
        ("--set=train.steps", "KEY=VALUE"),
        ("--set=train.steps=2.5", "train.steps must be a whole number"),
        ("--set=train.rate=nan", "train.rate must be a number"),
        ("--set=train.rate=0,02", "train.rate must be a number"),
        ("--set=train.rate=1,500", "ambiguous"),
        ("--set=data.examples=2.000", "ambiguous"),
        ("--set=model.gated=maybe", "true or false"),
        ("--set=model.width=50", "multiple of 2 × model.heads"),
        ("--set=model.codec=run-length", "cannot write problems of addition"),
        ("--set=data.examples=1e9", "from 1 to 1,000,000"),
        ("--set=target=run-length", "is for run-length"),
        ("--seed-sizes=8..4", "rising range"),
        ("--seed=-1", "seed must be a whole number"),
        ("--step=0", "or 'double'"),
        ("--rounds=1000", "the limit is 2,000"),
        ("--rounds=900", "the limit is 1,000,000,000"),
        ("--preset=huge", "choose from laptop"),
        ("--config=absent.toml", "absent.toml: No such file"),
        ("--adder=exact", "only to multiplication"),
        ("--set=rule.merge=true", "only to run-length"),
        ("--set=quorum=0.5", "quorum must be a number from 0.501 to 1"),
        ("--strategy=best", "--strategy"),
    ],
)
def test_bad_settings_get_one_line_before_anything_is_written(csi, tmp_path, flag, message):
    result = csi("run", "addition", flag, "--out", tmp_path / "run")
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert message in result.err
    assert not (tmp_path / "run").exists()


def test_an_unknown_target_gets_a_suggestion(csi):
    assert "did you mean run-length?" in csi("run", "runlength", "--dry-run").err


def test_a_stored_config_keeps_its_preset_and_names_the_cut_that_agreement_needs(csi, adder):
    stored = ["run", "addition", "--config", adder / "config.json", "--dry-run"]
    assert "its preset, smoke, cannot be changed" in csi(*stored, "--preset=paper").err
    assert "set rule.cut = random" in csi(*stored, "--strategy=agreement").err


def test_a_run_can_be_repeated_from_its_own_copy_of_the_task():
    run = Path(__file__).parent / "stored" / "format-1" / "reverse"
    plan = improve(run / "task.py", config=run / "config.json", dry_run=True, trust_code=True)
    assert plan.experiment.config == open_run(run).config


def test_runs_past_the_codecs_lengths_are_refused(csi):
    result = csi("run", "run-length", "--preset=long", "--rounds=10", "--dry-run")
    assert (result.status, "length 101; the limit is 100" in result.err) == (2, True)


@pytest.mark.parametrize(("level", "shared"), [(0, True), (0.5, False)])
def test_the_quorum_decides_a_seed_model_only_where_it_chooses_the_checkpoint(level, shared):
    settings = {"voters": 3, "seed_accuracy": level}
    one, other = (resolve("addition", settings | {"quorum": q}).seed_settings() for q in (0.6, 1))
    assert (one == other) == shared


@pytest.mark.parametrize(
    ("toml", "message"),
    [("data.examples = 2.000", "'2.000' is ambiguous"), ("seed_sizes = [3, 7]", "as in 4..8")],
)
def test_a_slip_in_a_config_file_is_named(csi, tmp_path, toml, message):
    (tmp_path / "mine.toml").write_text(toml)
    result = csi("run", "addition", "--config", tmp_path / "mine.toml", "--dry-run")
    assert (result.status, message in result.err) == (2, True)


def test_steps_that_are_asked_for_are_taken_and_others_are_a_cap():
    assert resolve(REVERSE, {}).config.train.patience
    fixed = resolve(REVERSE, {"train.steps": 7}).config.train
    assert (fixed.patience, fixed.steps, fixed.seed_steps, fixed.rate) == (0, 7, 800, 0.02)
