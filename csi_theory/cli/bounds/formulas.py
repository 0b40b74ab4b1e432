"""`--symbolic` and `--latex`: the statements with the given values filled in."""

import json
import math
from typing import Any, NamedTuple

import sympy
from sympy import Rational, Symbol, log

from csi_theory.bounds import symbolic as s
from csi_theory.bounds.assumptions import ASSUMPTIONS
from csi_theory.cli.bounds import text
from csi_theory.cli.bounds.options import Question
from csi_theory.cli.bounds.report import assumptions

RELATIONS = {"<=": r"\le", ">=": r"\ge", "=": "="}
LONG = 10**14
LEGEND = (
    "L is ln|H|, T the rounds, a the acceptance, R the error on accepted inputs, E the excess"
    " risk on pseudo-labels and D the error of direct composition; log is natural. A"
    " fraction of more than 14 digits stays a symbol."
)
# Every condition is easiest to meet at these values: one that fails here fails for all.
KINDEST = {s.m: 1, s.eps: 0, s.xi: 0, s.delta: 0}


class Statement(NamedTuple):
    """`left relation right`, provided that each of `needs` is positive."""

    title: str
    left: Any
    relation: str
    right: Any
    needs: tuple[Any, ...] = ()

    def filled(self, values: dict[Any, Any]) -> "Statement":
        """Fill in `values`. The right side becomes None if the needs cannot be met."""
        needs = tuple(need.xreplace(values) for need in self.needs)
        for need in needs:
            kindest = [need.subs(KINDEST).subs(s.alpha, end) for end in (0, 1)]
            if all(value.is_positive is False for value in kindest):
                return self._replace(right=None, needs=(need,))
        open_needs = tuple(need for need in needs if need.free_symbols)
        short = {  # sympy factors whatever stands under a root, and long fractions defeat it
            symbol: value
            for symbol, value in values.items()
            if all(max(abs(x.p), x.q) < LONG for x in value.atoms(Rational))
        }
        return self._replace(right=self.right.xreplace(short), needs=open_needs)


def of_bounds(question: Question) -> list[Statement]:
    values, half = _values(question, 1), Rational(1, 2)
    noise = s.noise_bound.xreplace(values)
    composed = {s.gamma: half - noise, s.rho: noise}
    feasible, reachable = (s.margin,), (s.alpha - 2 * s.noise_bound,)
    nu, excess, R = Symbol("nu"), Symbol("E"), s.true_error
    paper = [
        Statement("Prop. B.1", s.rho, "=", s.noise_bound),
        Statement("Margin", s.gamma, "=", s.margin),
        Statement("Lemma B.2", nu, "=", s.deviation),
        Statement("Lemma B.3 (pointwise)", excess, ">=", s.excess_risk, feasible),
        Statement("Thm. B.4 (pointwise)", R, "<=", s.error, feasible),
        Statement("Eq. (1), B.5 (pointwise)", s.n, ">=", s.samples_composed, feasible),
    ]
    independent = Statement("Ours, C1 (independent)", s.rho, "=", s.noise_independent)
    ours = [
        _short_power(independent, values, s.m, question.setting.eps.denominator),
        Statement("Ours, C2 (pointwise)", s.n, ">=", s.samples_fast, feasible),
        Statement("Ours, C3 (average)", s.n, ">=", s.samples_average, reachable),
        *_lower(question, noise),
        Statement("Ours, C5: error on all inputs", Symbol("R_all"), "<=", s.full_error),
        Statement("Ours, C5: proposals", Symbol("N"), ">=", s.proposals),
    ]
    values |= composed
    return [
        *(statement.filled(values) for statement in paper),
        *_by_round(question),
        _direct(question),
        *(statement.filled(values) for statement in ours),
    ]


def of_plan(question: Question, bound: str) -> list[Statement]:
    m_t, before, alpha_t, rho_t, w_t, W, delta_t, n_t = sympy.symbols(
        "m_t alpha_{t-1} alpha_t rho_t w_t W delta_t n_t", positive=True
    )
    values = _values(question, 1)
    cost = s.samples_fast if bound == "fast" else s.samples
    cost = cost.subs({s.gamma: Rational(1, 2) - rho_t, s.rho: rho_t, s.alpha: alpha_t})
    weight = cost.diff(s.L)
    statements = [
        Statement("Ours, C6: the seed's error", Symbol("alpha_0"), "=", s.eps),
        Statement("The last round's error", Symbol("alpha_T"), "=", s.alpha),
        Statement("Noise of round t, kept below 1/2", rho_t, "=", m_t * before + s.xi),
        Statement("Its weight (pointwise)", w_t, "=", weight),
        Statement("Its share of delta; W sums the weights", delta_t, "=", s.delta * w_t / W),
        Statement("Its examples", n_t, ">=", w_t * (cost / weight).subs(s.delta, delta_t)),
    ]
    return [statement.filled(values) for statement in statements]


def render(question: Question, statements: list[Statement], *, latex: bool, as_json: bool) -> str:
    given = {name: value for name, value in question.inputs().items() if name in question.sources}
    lines = [(statement.title, _line(statement, latex)) for statement in statements]
    if as_json:
        listed = [{"statement": title, "formula": formula} for title, formula in lines]
        answers = {"inputs": given, "estimate": question.estimate, "statements": listed}
        return json.dumps(answers | {"assumptions": ASSUMPTIONS}, indent=2)
    head = (question.echo(given) if given else []) + text.paragraph(LEGEND)
    foot = assumptions(ASSUMPTIONS)
    if not latex:
        body = [row for title, line in lines for row in (title, *text.paragraph(line, "  "))]
        return "\n".join([*head, "", *body, "", *foot])
    rows = [rf"&\text{{{title}}} \\ &\quad {line}" for title, line in lines]
    comments = [f"% {line}" for line in head + foot]
    return "\n".join([*comments, r"\begin{align*}", " \\\\\n".join(rows), r"\end{align*}"])


def _line(statement: Statement, latex: bool) -> str:
    show = sympy.latex if latex else str
    _, left, relation, right, needs = statement

    def words(phrase: str) -> str:
        return rf"\quad \text{{{phrase}}} \ " if latex else phrase

    if right is None:
        return f"{words('infeasible: it needs a positive number for')} {show(needs[0])}"
    line = f"{show(left)} {RELATIONS[relation] if latex else relation} {show(right)}"
    if right.is_number and not right.is_Integer:
        about = r"\approx" if latex else "~"
        line += f" {about} {show(right.evalf(200).evalf(8))}"  # 1 - alpha b cancels
    conditions = f" {words('and')} ".join(f"{show(need)} > 0" for need in needs)
    return f"{line} {words('if')} {conditions}" if needs else line


def _values(question: Question, t: int) -> dict[Any, Any]:
    """The values of round t that are not defaults."""
    setting = question.setting
    m, xi, size = setting.at(t)
    values = {
        "m": (s.m, m),
        "eps": (s.eps, setting.eps),
        "xi": (s.xi, xi),
        "alpha": (s.alpha, setting.alpha),
        "delta": (s.delta, setting.delta),
        "log_h": (s.L, Rational(size.scale) * (1 if size.base is None else log(size.base))),
        "rounds": (s.T, setting.rounds),
        "acceptance": (s.a, question.acceptance),
        "n": (s.n, question.n),
    }
    return {values[name][0]: sympy.sympify(values[name][1]) for name in question.sources}


def _by_round(question: Question) -> list[Statement]:
    """Proposition B.6 for each stretch of rounds, as far as the first infeasible one."""
    setting = question.setting
    listed = max(map(len, (setting.m, setting.xi, setting.log_h))) > 1
    firsts = sorted({1, 2, *(stretch.first for stretch in setting.stretches if listed)})
    statements: list[Statement] = []
    for t, following in zip(firsts[: setting.rounds], [*firsts[1:], None], strict=False):
        alone = following == t + 1 or t == setting.rounds
        title = f"Prop. B.6, round {t}{'' if alone else ' onwards'} (pointwise)"
        size = s.samples_first_round if t == 1 else s.samples_later_round
        need = s.margin if t == 1 else s.margin.subs(s.eps, s.alpha)
        left = Symbol(f"n_{t if alone else 't'}")
        statements.append(Statement(title, left, ">=", size, (need,)).filled(_values(question, t)))
        if statements[-1].right is None:
            break
    return statements


def _lower(question: Question, noise: Any) -> list[Statement]:
    """Those of C4's two bounds whose conditions the given values do not break."""
    setting = question.setting
    if float(setting.log_h[0]) < math.log(2) or 2 * setting.delta > 1:
        return []
    title = "Ours, C4: any learner, worst class of 2 or more, by"
    fano = s.samples_fano.subs(s.rho * log(s.rho), 0) if noise == 0 else s.samples_fano
    quarter = Rational(1, 4)
    return [
        Statement(f"{title} Fano", s.n, ">=", fano, (s.margin, quarter - s.alpha, 1 - 2 * s.delta)),
        Statement(f"{title} Le Cam", s.n, ">=", s.samples_le_cam, (s.margin, quarter - s.delta)),
    ]


def _direct(question: Question) -> Statement:
    setting, values = question.setting, _values(question, 1)
    statement = Statement("Direct composition", Symbol("D"), "<=", s.direct_bound)
    if len(setting.m) == len(setting.xi) == 1:
        return _short_power(statement, values, s.T, setting.m[0]).filled(values)
    bound = s.eps.xreplace(values)
    for t in range(1, setting.rounds + 1):
        bound = s.noise_bound.xreplace(_values(question, t) | {s.eps: bound})
    return statement._replace(right=bound)


def _short_power(
    statement: Statement, values: dict[Any, Any], exponent: Any, base: int
) -> Statement:
    """Leave `exponent` as a symbol if its power of `base` is too long to write out."""
    if values.get(exponent, 0) * math.log10(base) <= 40:
        return statement
    kept = Symbol(exponent.name)  # the same in print, but `filled` will pass over it
    powers = {x: x.base**kept for x in statement.right.atoms(sympy.Pow) if x.exp == exponent}
    title = f"{statement.title}, at {exponent} = {values[exponent]}"
    return statement._replace(title=title, right=statement.right.xreplace(powers))
