import json

import pytest
from torch import nn

from csi_theory.runs.build import build
from csi_theory.runs.cost import estimate_cost
from csi_theory.runs.spec import RunSpec
from neural import factory


def flags(settings):
    return [f"--set={key}={value}" for key, value in settings.items()]


@pytest.mark.parametrize(
    "settings",
    [
        {"model.learned_positions": 100_000, "model.width": 4096, "voters": 3},
        {"model.layers": 64, "model.width": 1024, "model.gated": True},
        {"model.window": 64, "model.width": 4096},
    ],
)
def test_a_model_past_the_limit_is_refused(csi, settings):
    result = csi("run", "addition", "--dry-run", *flags(settings))
    assert result.status == 2 and "the limit is 1,000,000,000" in result.err


@pytest.mark.parametrize(
    "settings",
    [{"preset": "paper"}, {"model.learned_positions": 5000, "model.window": 9, "voters": 3}],
)
def test_the_limit_is_held_against_the_true_count(csi, monkeypatch, settings):
    count = estimate_cost(build(RunSpec("addition", settings={"rounds": 0, **settings}))).parameters
    for share, status in ((0.98, 2), (1.05, 0)):
        monkeypatch.setattr(factory, "MOST_PARAMETERS", share * count)
        assert csi("run", "addition", "--dry-run", "--rounds=0", *flags(settings)).status == status


def test_a_dry_run_allocates_no_weights(csi):
    devices = set()
    hook = nn.modules.module.register_module_parameter_registration_hook
    with hook(lambda module, name, parameter: devices.add(parameter.device.type)):
        large = {"model.learned_positions": 50_000, "model.width": 4096}
        result = csi("run", "addition", "--dry-run", "--json", *flags(large))
    assert json.loads(result.out)["parameters"] > 6e8 and devices == {"meta"}
