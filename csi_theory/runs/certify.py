"""Certify a stored run on problems like its own, with the labels that it holds."""

from csi_theory.certificate.issuing import Answered, Basis, Request, issue
from csi_theory.certificate.result import Certificate
from csi_theory.core.composing import Memo
from csi_theory.core.contract import Rule
from csi_theory.datasets.evaluation import ALL
from csi_theory.errors import InputError
from csi_theory.runs import behaviour
from csi_theory.runs.open import StoredRun
from csi_theory.runs.resuming import require_same_behaviour
from csi_theory.targets.load import load_target

MOST_SOLVED = 25_000  # seed examples that the rule is tested on


def certify_run(
    run: StoredRun, rule: Rule | str | None, sizes: range | None, request: Request
) -> Certificate:
    dataset, task, model = run.dataset, run.dataset.task, Memo(run.model)
    refusal = f"the task or the rule has changed since {run.path} was trained"
    require_same_behaviour(dataset, run.directory, refusal, behaviour.OF_LABELS)
    teacher = {}
    if run.config.teacher:
        teacher = {task.write_problem(x): label for x, label in run.examples(0)}
    seen = {task.identity(x) for x, _ in run.examples()}
    labelled, _, tests = dataset.data
    rules = _rules(run, rule)
    distinct = [*{task.write_problem(x): x for x, _ in run.examples(0)}.values()]
    solved = [] if labelled else distinct[:: len(distinct) // MOST_SOLVED + 1]
    basis = Basis(task, rules, dataset.schedule.seed, labelled, tests, teacher, model, seen, solved)

    assert request.problems
    samples = dataset.evaluation.samples(sizes, request.problems, request.seed)
    if not samples[ALL].problems:
        raise InputError("the run has no held-out problem of these sizes")
    answered = {
        name: Answered(drawn, model.predict(drawn.problems))
        for name, drawn in samples.items()
        if drawn.problems
    }
    return issue(basis, answered, request)


def _rules(run: StoredRun, rule: Rule | str | None) -> list[Rule]:
    """The rule, and for a built-in one the same with random cuts, to try where it rejects."""
    own = run.dataset.target
    if rule is None:
        return own.rules(run.config, own.exact_helper())
    if not isinstance(rule, str):
        return [rule]
    if rule.lower() in map(str.lower, own.spec.variants):
        rule = f"{own.spec.name}:{rule}"
    other = load_target(rule)
    if other.file is None and other.spec.name != own.spec.name:
        raise InputError(f"the rule of {rule} does not suit a run of {run.config.target}")
    return other.rules(other.config({}), other.exact_helper())
