"""The run-length codec: the string, then one token for the symbol and one for the length."""

from csi_theory.tasks.run_length import MOST_RUN, RunLength, SymbolRun
from neural.codecs.base import EQUALS, START, UNKNOWN, Codec, Layout

_LENGTH_ZERO = 0x100


class RunLengthCodec(Codec):
    alphabet = "".join(
        ["0123456789", START, EQUALS, UNKNOWN]
        + [chr(_LENGTH_ZERO + length) for length in range(1, MOST_RUN + 1)]
    )
    task = RunLength
    label_class = slice(-1, None)

    def prompt(self, x: str) -> str:
        return START + x + EQUALS

    def answer(self, x: str, label: SymbolRun) -> str:
        if label[1] > MOST_RUN:
            return UNKNOWN * 3  # longer than any answer, so it is never trained on or scored right
        return label[0] + chr(_LENGTH_ZERO + label[1])

    def read(self, x: str, answer: str) -> SymbolRun | None:
        symbol, length = answer[0], ord(answer[1]) - _LENGTH_ZERO
        return (symbol, length) if symbol.isdigit() and 1 <= length <= MOST_RUN else None

    def layout(self, shape: int) -> Layout:
        return Layout(shape, 2, [(i,) for i in range(shape + 2)], [0] * (shape - 1) + [1, 2, 2])
