"""The flags that `csi bounds` and `csi plan` share, and what they mean once read."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR
from fractions import Fraction
from typing import Any

import click

from csi_theory.bounds import read
from csi_theory.bounds.precise import rounded
from csi_theory.bounds.rounds import Setting
from csi_theory.cli.bounds import text
from csi_theory.cli.options import F, as_json, together
from csi_theory.errors import InputError
from csi_theory.numerals import split_list

NO_LIMIT = "no limit"
MEANINGS = {
    "m": "parts in a composition",
    "eps": "the seed's error on one part",
    "xi": "the rule's error on true labels",
    "alpha": "target error",
    "delta": "chance that the guarantee fails",
    "log_h": "ln|H|, the log size of the class",
    "rounds": "rounds of retraining",
    "acceptance": "share of proposals accepted",
    "n": "accepted examples a round",
}


@dataclass(frozen=True)
class Question:
    """What was asked. `sources` names each input that is not a default."""

    setting: Setting
    acceptance: Fraction
    n: int | None
    sources: dict[str, str]
    estimate: dict[str, Any] | None

    def inputs(self) -> dict[str, str]:
        """Each value as read, in exact text: a float cannot hold a delta of 1e-400."""
        setting = self.setting
        return {
            "m": ", ".join(map(str, setting.m)),
            "eps": text.exact(setting.eps),
            "xi": ", ".join(map(text.exact, setting.xi)),
            "alpha": text.exact(setting.alpha),
            "delta": text.exact(setting.delta),
            "log_h": ", ".join(map(text.log_size, setting.log_h)),
            "rounds": str(setting.rounds),
            "acceptance": text.exact(self.acceptance),
        } | ({} if self.n is None else {"n": str(self.n)})

    def echo(self, inputs: dict[str, str], meanings: dict[str, str] = MEANINGS) -> list[str]:
        rows = [
            (_flag(name), value, self.sources.get(name, "default"), meanings[name])
            for name, value in inputs.items()
        ]
        return ["Inputs", *text.table(rows, "<<<<"), *self.caveat()]

    def footer(self, inputs: dict[str, str]) -> list[str]:
        """The inputs and the chief assumption, for a first answer."""
        groups: dict[str, list[str]] = {"given": [], "measured": [], "default": []}
        for name, value in inputs.items():
            flag = _flag(name)
            if value.startswith("ln("):
                flag, value = "--hypotheses", value.replace("ln(", "").replace(")", "")
            if value != NO_LIMIT and self.sources.get(name) != "listed":
                groups[self.sources.get(name, "default")].append(f"{flag}{text.GLUE}{value}")
        lines = text.paragraph(
            " ".join(
                f"{kind.title()}: {' '.join(flags)}." for kind, flags in groups.items() if flags
            )
        )
        if self.estimate is not None:
            lines += ["With measured inputs, each result is an estimate, not a guarantee."]
        return [
            *lines,
            "Assumes that the noise bound holds at every input, not only on average.",
            "Add --all for the details, or --latex for the formulas.",
        ]

    def caveat(self) -> list[str]:
        if self.estimate is None:
            return []
        return text.paragraph(
            "Every result is an estimate, not a guarantee. m is the most parts that {name} gave;"
            " xi and the acceptance are the cautious ends of {confidence:.0%} intervals from"
            " {trials:,} trials on true labels at each of sizes {sizes}. Other sizes, and a filter"
            " that reads a model's mistakes, may differ.".format(**self.estimate),
            "  ",
        )


def shared_options(**helps: str) -> Callable[[F], F]:
    """Add the flags to a command. `helps` describes those whose meaning is the command's own."""
    values = [
        ("--m", "M", helps["m"]),
        ("--eps", "RATE", "The seed's error on one part, after filtering.  [default: 0.05]"),
        ("--xi", "RATE", "The rule's error on true labels, after filtering.  [default: 0]"),
        ("--alpha", "RATE", "Target error.  [default: 0.05]"),
        ("--delta", "RATE", "Chance that the guarantee fails.  [default: 0.05]"),
        ("--hypotheses", "SIZE", "Size of the class, such as 1e6 or 2^1000.  [default: 1e6]"),
        ("--log-h", "L", "Its natural log, in place of --hypotheses."),
        ("--rounds", "T", helps["rounds"]),
        ("--n", "N", helps["n"]),
        ("--acceptance", "RATE", "Share of proposals that the rule accepts.  [default: 1]"),
        ("--rule", "TARGET", "Estimate m, xi and the acceptance from a task or file.py[:Rule]."),
    ]
    return together(
        *(click.option(flag, metavar=kind, help=about) for flag, kind, about in values),
        click.option("--all", "show_all", is_flag=True, help="Print every result and assumption."),
        click.option("--symbolic", is_flag=True, help="Print each formula, and then its value."),
        click.option("--latex", is_flag=True, help="Print those as LaTeX."),
        as_json,
    )


def read_question(flags: dict[str, str | None]) -> Question:
    given = {name: value for name, value in flags.items() if value is not None}
    rule = given.pop("rule", None)
    if {"hypotheses", "log_h"} <= given.keys():
        raise InputError("give --hypotheses or --log-h, not both")
    if rule is not None and (twice := sorted({"m", "xi", "acceptance"} & given.keys())):
        raise InputError(f"--rule measures --{twice[0]}; give one or the other")

    values = {
        "log_h" if name == "hypotheses" else name: _read(name, value)
        for name, value in given.items()
    }
    sources = dict.fromkeys(values, "given")
    n, acceptance = values.pop("n", None), values.pop("acceptance", Fraction(1))
    try:
        setting = Setting(**values)  # before measuring a rule, so that a slip is refused at once
    except InputError as error:
        size = "hypotheses" if "hypotheses" in given else "log-h"
        raise InputError("--" + str(error).replace("log_h", size)) from None
    if "rounds" not in sources and max(map(len, (setting.m, setting.xi, setting.log_h))) > 1:
        sources["rounds"] = "listed"
    if rule is None:
        return Question(setting, acceptance, n, sources, None)

    from csi_theory.checks.estimate import estimate_rule

    found = estimate_rule(rule)
    if found.acceptance == 0:
        raise InputError(f"--rule: {found.name} accepted nothing, so nothing can be estimated")
    return Question(
        Setting(**values, m=found.parts, xi=rounded(found.xi, 4, ROUND_CEILING)),
        rounded(found.acceptance, 4, ROUND_FLOOR),
        n,
        sources | dict.fromkeys(("m", "xi", "acceptance"), "measured"),
        {key: getattr(found, key) for key in ("name", "confidence", "trials", "sizes")},
    )


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _read(name: str, value: str) -> Any:
    flag = _flag(name)
    listed: dict[str, Callable[[str, str], object]] = {
        "m": read.parts,
        "xi": read.rate,
        "hypotheses": read.hypotheses,
        "log_h": read.log_size,
    }
    if name in listed:
        items = split_list(value, flag, whole=name in ("m", "hypotheses"))
        if len(items) > read.MAX_LISTED:
            raise InputError(f"{flag}: a list is limited to {read.MAX_LISTED} rounds")
        return [listed[name](item, flag) for item in items]
    if name in ("rounds", "n"):
        return read.count(value, flag, read.MAX_SCALE if name == "n" else read.MAX_ROUNDS)
    single: dict[str, Callable[[str, str], Fraction]] = {
        "eps": read.rate,
        "alpha": read.target,
        "delta": read.risk,
        "acceptance": read.acceptance,
    }
    return single[name](value, flag)
