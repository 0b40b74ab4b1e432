"""How problems and labels become tokens and positions."""

from neural.codecs.arithmetic import AdditionCodec, MultiplicationCodec
from neural.codecs.base import Codec
from neural.codecs.characters import AnswerCodec, CharacterCodec, WordCodec
from neural.codecs.products import ProductCodec, ScratchpadCodec
from neural.codecs.run_length import RunLengthCodec

CODECS: dict[str, type[Codec]] = {
    "characters": CharacterCodec,
    "words": WordCodec,
    "answers": AnswerCodec,
    "addition": AdditionCodec,
    "run-length": RunLengthCodec,
    "multiplication": MultiplicationCodec,
    "product": ProductCodec,
    "scratchpad": ScratchpadCodec,
}
