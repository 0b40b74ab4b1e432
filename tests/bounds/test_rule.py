import json

import pytest

from csi_theory import bounds as b

SOURCE = """
from csi_theory import Rule, Task

class Reverse(Task):
    def sample(self, size, rng):
        return "".join(rng.choices("abcdefghij", k=size))
    def solve(self, x):
        return x[::-1]

class Picky(Rule):
    def split(self, x, rng):
        return x[: len(x) // 2], x[len(x) // 2 :]
    def accept(self, parts, labels):
        return parts[0][0] in {letters!r}
    def combine(self, parts, labels):
        return labels[1] + labels[0]
"""


@pytest.fixture
def rule(tmp_path):
    def write(letters):
        (tmp_path / "picky.py").write_text(SOURCE.format(letters=letters))
        return tmp_path / "picky.py"

    return write


def test_bounds_takes_the_cautious_ends(csi, rule):
    data = json.loads(csi("bounds", "--rule", rule("abcde"), "--json").out)
    xi, acceptance = data["inputs"]["xi"], data["inputs"]["acceptance"]
    assert 0 < float(xi) < 0.05 and 0.4 < float(acceptance) < 0.5  # truly 0 and 0.5
    assert data["estimate"]["name"] == "Picky"
    n = b.samples_fast(b.noise_bound(2, 0.05, xi), 0.05, 0.05, b.hypotheses("1e6"))
    assert data["one_round"]["fast"] == n > 833
    assert data["all_inputs"]["proposals"]["fast"] == b.proposals(n, acceptance, 0.05)


def test_a_plan_keeps_to_the_parts_that_were_measured(csi, rule):
    words = " ".join(csi("plan", "--size", 64, "--rule", rule("abcde")).out.split())
    assert "an estimate, not a guarantee" in words and "every round has 2 parts" in words
    assert "proposals" in words and " 6 2 64 " in words


@pytest.mark.parametrize("cut", ["1", "len(x) // 4 + 1", "rng.randrange(1, len(x))"])
def test_a_plan_refuses_uneven_parts_which_do_not_double_the_size(csi, rule, cut):
    file = rule("abcdefghij")
    halves = "return x[: len(x) // 2], x[len(x) // 2 :]"
    file.write_text(file.read_text().replace(halves, f"k = {cut}; return x[:k], x[k:]"))
    result = csi("plan", "--rule", file)
    assert result.status == 2 and "equal parts" in result.err
    assert csi("bounds", "--rule", file).status == 0


def test_a_rule_that_accepts_nothing_is_refused(csi, rule):
    result = csi("bounds", "--rule", rule(""))
    assert result.status == 2 and "accepted nothing" in result.err
