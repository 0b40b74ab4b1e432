"""How each task's problems and labels become tokens and positions."""

from collections.abc import Mapping, Sequence
from typing import Any

from csi_theory import Task
from csi_theory.core.contract import Example
from csi_theory.runs.config import Model
from neural.codecs.arithmetic import AdditionCodec, MultiplicationCodec
from neural.codecs.base import Codec
from neural.codecs.characters import CharacterCodec
from neural.codecs.run_length import RunLengthCodec


def survey(name: str, task: Task, seed_examples: Sequence[Example]) -> dict[str, Any]:
    """What the codec takes from the seed data. It is stored with the weights."""
    if name in ("characters", "answers"):
        return CharacterCodec.survey(task, seed_examples)
    if name == "addition":
        return {"least_width": min(len(x.a) for x, _ in seed_examples)}
    return {}


def make_codec(model: Model, task: Task, surveyed: Mapping[str, Any]) -> Codec:
    name = model.codec
    if name in ("characters", "answers"):
        return CharacterCodec(task, bare=name == "answers", **surveyed)
    if name == "addition":
        return AdditionCodec(leading_zero=model.leading_zero, **surveyed)
    return RunLengthCodec() if name == "run-length" else MultiplicationCodec()
