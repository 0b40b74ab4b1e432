"""The flags that `csi bounds` and `csi plan` share, and what they mean once read."""

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

from csi_theory.bounds import Setting, read
from csi_theory.cli.bounds.text import exact
from csi_theory.cli.options import F, as_json, option, together
from csi_theory.errors import InputError
from csi_theory.numerals import split_list

Reader = Callable[[str, str], Any]  # takes the text, and the flag to name in a refusal


def _listed(reader: Reader, *, whole: bool) -> Reader:
    return lambda text, flag: [reader(item, flag) for item in split_list(text, flag, whole=whole)]


READERS: dict[str, Reader] = {
    "size": read.primitives,
    "m": _listed(read.parts, whole=True),
    "eps": read.rate,
    "xi": _listed(read.rate, whole=False),
    "alpha": read.target,
    "delta": read.risk,
    "hypotheses": _listed(read.hypotheses, whole=True),
    "log_h": _listed(read.log_size, whole=False),
    "rounds": read.rounds,
    "n": partial(read.count, most=read.MAX_SCALE),
    "acceptance": read.acceptance,
}


class BoundsQuery(NamedTuple):
    setting: Setting
    acceptance: Fraction
    n: int | None
    size: int
    sources: dict[str, str]  # "given" or "measured", for each input that is not a default
    estimate: dict[str, Any] | None  # how a rule was measured

    def inputs(self) -> dict[str, str]:
        """Each value as read, in exact text: a float cannot hold a delta of 1e-400."""
        inputs = {
            "m": ", ".join(map(str, self.setting.m)),
            "eps": exact(self.setting.eps),
            "xi": ", ".join(map(exact, self.setting.xi)),
            "alpha": exact(self.setting.alpha),
            "delta": exact(self.setting.delta),
            "log_h": ", ".join(map(_write_log, self.setting.log_h)),
            "rounds": str(self.setting.rounds),
            "acceptance": exact(self.acceptance),
        }
        return inputs if self.n is None else inputs | {"n": str(self.n)}


def shared_options(m: str, rounds: str, n: str) -> Callable[[F], F]:
    """The arguments are the help of the flags whose meaning depends on the command."""
    return together(
        option("--m M", m),
        option("--eps RATE", "The seed's error on one part, after filtering.  [default: 0.05]"),
        option("--xi RATE", "The rule's error on true labels, after filtering.  [default: 0]"),
        option("--alpha RATE", "The error to reach.  [default: 0.05]"),
        option("--delta RATE", "The chance that the guarantee fails.  [default: 0.05]"),
        option("--hypotheses SIZE", "The size of the class, such as 2^1000.  [default: 1e6]"),
        option("--log-h L", "The natural log of that size, in place of --hypotheses."),
        option("--rounds T", rounds),
        option("--n N", n),
        option("--acceptance RATE", "The share of proposals that the rule accepts.  [default: 1]"),
        option("--rule TARGET", "Measure m, xi and the acceptance on a task or FILE.py[:Rule]."),
        option("--all", "Print every result and assumption.", "show_all"),
        option("--symbolic", "Print each formula, and then its value."),
        option("--latex", "Print the formulas and values as LaTeX."),
        as_json,
    )


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def read_query(rule: str | None, **flags: str | None) -> BoundsQuery:
    values = {key: READERS[key](text, flag(key)) for key, text in flags.items() if text is not None}
    if "hypotheses" in values:
        if "log_h" in values:
            raise InputError("give --hypotheses or --log-h, not both")
        values["log_h"] = values.pop("hypotheses")
    sources = dict.fromkeys(values, "given")
    estimate = None
    if rule is not None:
        if twice := sorted({"m", "xi", "acceptance"} & values.keys()):
            raise InputError(f"--rule measures --{twice[0]}; give one or the other")
        from csi_theory.checks.estimate import estimate_rule

        found = estimate_rule(rule)
        if found.acceptance == 0:
            raise InputError(f"--rule: {found.name} accepted nothing, so nothing can be estimated")
        estimate = {key: getattr(found, key) for key in ("name", "confidence", "trials", "sizes")}
        measured = {"m": found.parts, "xi": found.xi, "acceptance": found.acceptance}
        values |= measured
        sources |= dict.fromkeys(measured, "measured")
    acceptance = values.pop("acceptance", Fraction(1))
    n = values.pop("n", None)
    size = values.pop("size", 256)
    try:
        return BoundsQuery(Setting(**values), acceptance, n, size, sources, estimate)
    except InputError as error:  # its message begins with the argument's name
        typed = "hypotheses" if flags["hypotheses"] else "log-h"
        raise InputError("--" + str(error).replace("log_h", typed)) from None


def _write_log(size: read.LogSize) -> str:
    if size.base is None:
        return exact(size.scale)
    power = "" if size.scale == 1 else f"^{exact(size.scale)}"
    return f"ln({exact(size.base)}{power})"
