"""Which columns of a file hold the problem and the label."""

from collections.abc import Sequence
from dataclasses import dataclass

USUAL_COLUMNS = (
    ("problem", "label"),
    ("input", "target"),
    ("input", "output"),
    ("question", "answer"),
)

Pair = tuple[str, str]  # the columns of the problem and the label, in lower case


@dataclass(frozen=True)
class Columns:
    asked: Sequence[Pair]  # by the user
    usual: Sequence[Pair]
    needs_label: bool
    label_column: str  # what the second column holds

    @classmethod
    def of(cls, asked: Sequence[Sequence[str]], label_column: str, labelled: bool) -> "Columns":
        pairs = [(names[0], names[1] if names[1:] else label_column) for names in asked]
        if label_column == "label":
            return cls(pairs, USUAL_COLUMNS, labelled, label_column)
        usual = [(problem, label_column) for problem, _ in USUAL_COLUMNS]
        return cls(pairs, usual, True, label_column)

    @property
    def problems(self) -> set[str]:
        return {problem for problem, _ in (*self.asked, *self.usual)}

    @property
    def positions(self) -> list[Pair]:
        """Positions count from 1, so a 0 is a name, as pandas gives to unnamed columns."""
        return [pair for pair in self.asked if pair[0].isdigit() and "0" not in pair]

    def find(self, names: Sequence[str]) -> Pair | None:
        """The usual columns stand in for the user's only if the file has no others."""
        usual = self.usual
        if self.asked:
            usual = [pair for pair in usual if set(names) <= {*pair, ""}]
        found = [pair for pair in (*self.asked, *usual) if pair[0] in names]
        whole = [pair for pair in found if pair[0] == found[0][0] and pair[1] in names]
        if whole:
            return whole[0]
        return found[0] if found and not self.needs_label else None

    def require(self, names: Sequence[str], line: int) -> Pair:
        pair = self.find(names)
        if not pair:
            raise ValueError(f"line {line}: {self.missing(names)}")
        if twice := [name for name in pair if names.count(name) > 1]:
            raise ValueError(f"line {line}: two columns are called {twice[0]!r}")
        fitting = [",".join(each) for each in dict.fromkeys(self.asked) if {*each} <= {*names}]
        if len(fitting) > 1:
            raise ValueError(
                f"line {line}: both --columns {fitting[0]} and --columns {fitting[1]} fit; rename"
                " the column that is not meant here"
            )
        return pair

    def missing(self, names: Sequence[str]) -> str:
        pairs = self.asked or self.usual
        pair = next((pair for pair in pairs if pair[0] in names), pairs[0])
        needed = pair if self.needs_label else pair[:1]
        lacking = " and ".join(repr(name) for name in needed if name not in names)
        shown = ", ".join(repr(name[:30]) for name in names[:12])
        return (
            f"no column {lacking} among {shown}; name yours with --columns IN,OUT, repeated for"
            " files that differ, or give positions such as --columns 1,2 if there is no header"
        )
