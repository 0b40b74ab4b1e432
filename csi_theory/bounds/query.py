"""The inputs that `evaluate` and `plan` share, as read, and the words that say what they were."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from csi_theory.bounds import read
from csi_theory.bounds.rounds import Setting
from csi_theory.bounds.text import GLUE, exact, join, paragraph
from csi_theory.errors import InputError
from csi_theory.numerals import read_each

NO_LIMIT = "no limit"
ESTIMATE = (
    "Every result is an estimate, not a guarantee. m is the most parts that {name} gave; xi and the"
    " acceptance are the cautious ends of {confidence:.0%} intervals from {trials:,} trials on true"
    " labels at each of sizes {sizes}. Other sizes, and a filter that reads a model's mistakes, may"
    " differ."
)


class Query(NamedTuple):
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


def read_query(rule: Any = None, hypotheses: Any = None, **inputs: Any) -> Query:
    """An input of None keeps its default. Only a plan has the input `size`."""
    values = {key: value for key, value in inputs.items() if value is not None}
    if hypotheses is not None:
        if "log_h" in values:
            raise InputError("give --hypotheses or --log-h, not both")
        values["log_h"] = read_each(read.hypotheses, hypotheses, "--hypotheses", whole=True)
    sources = dict.fromkeys(values, "given")
    estimate = None
    if rule is not None:
        if twice := {"m", "xi", "acceptance"} & values.keys():
            raise InputError(f"--rule measures --{min(twice)}; give one or the other")
        from csi_theory.bounds.estimate import estimate_rule

        pair = rule if isinstance(rule, tuple) else (rule,)
        measured, estimate = estimate_rule(*pair, for_plan="size" in inputs)
        values |= measured
        sources |= dict.fromkeys(measured, "measured")
    acceptance = read.acceptance(values.pop("acceptance", 1), "--acceptance")
    n = read.count(values.pop("n"), "--n", read.MAX_SCALE) if "n" in values else None
    size = read.primitives(values.pop("size", 256), "--size")
    try:
        return Query(Setting(**values), acceptance, n, size, sources, estimate)
    except InputError as error:  # its message begins with the argument's name
        typed = "log-h" if hypotheses is None else "hypotheses"
        raise InputError("--" + str(error).replace("log_h", typed)) from None


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def footer(query: Query, answers: Mapping[str, Any], show_all: bool) -> str:
    """The inputs and the assumptions, of which the first screen names only the chief one."""
    groups: dict[str, list[str]] = {"given": [], "measured": [], "default": []}
    for name, value in answers["inputs"].items():
        typed = f"{flag(name)}{GLUE}{value}"
        if value.startswith("ln("):
            typed = f"--hypotheses{GLUE}" + value.replace("ln(", "").replace(")", "")
        if value != NO_LIMIT:
            groups[query.sources.get(name, "default")].append(typed)
    sentences = [f"{kind.title()}: {' '.join(flags)}." for kind, flags in groups.items() if flags]
    if query.estimate:
        sentences.append(ESTIMATE.format(**query.estimate))
    notes = [
        "This assumes that the noise bound holds at every input, not only on average.",
        "Add --all for the details, or --latex for the formulas.",
    ]
    if show_all:
        assumed = [paragraph(f"{key}: {x}", "  ") for key, x in answers["assumptions"].items()]
        notes = ["\nAssumptions", *assumed]
    return join(paragraph(" ".join(sentences)), *notes)


def _write_log(size: read.LogSize) -> str:
    if size.base is None:
        return exact(size.scale)
    power = "" if size.scale == 1 else f"^{exact(size.scale)}"
    return f"ln({exact(size.base)}{power})"
