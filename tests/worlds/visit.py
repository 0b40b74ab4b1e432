"""Use csi in one world as its user would, and enter each number that it gives in a ledger."""

import csv
import io
import json
import runpy
import sys
from collections import Counter
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from math import log, sqrt
from unittest.mock import patch

import csi_theory
from csi_theory.cli.main import main
from csi_theory.errors import InputError, RunError
from paper_figs import compare
from paper_figs.records import read_runs
from tests.worlds.ledger import BY_CHANCE
from tests.worlds.world import FITS, LARGEST, halves, parts_of, shared, size, user_file

PROBLEMS = 100  # that a run is scored on, and that a certificate draws, for each size
PREDICTIONS = 300
MOST_FILLINGS = 5  # a user who has filled in so many files of leaves gives up
NEEDED = 100  # composed problems with true labels, before a rule counts as tested
BOTH_BOUNDS = 0.1  # the chance of a miss, where each of two bounds has 95% confidence

SLOW = (
    "os.fsync",
    "paper_figs.one_run.draw_run",
    "paper_figs.certificate.certificate_figure",
    "paper_figs.style.write_picture",
)

HIDDEN_RULE = "the rule is wrong on a pattern that no available label shows"
HIDDEN_NOISE = "a label that was given as true is wrong, and no other label shows it"
WRONG_LEAVES = "some labels that were given as true are wrong, and the user went on"
SELDOM = "the rule is wrong too seldom for the trials to be sure of finding it"
NOISY_TESTS = "it is scored against wrong labels that were given as true"


@contextmanager
def hurried():
    """Drawing, and waiting for the disk, take far longer than a world does."""
    with ExitStack() as stack:
        for name in SLOW:
            stack.enter_context(patch(name, lambda *arguments: None))
        yield


def command(*arguments):
    """The exit status, output and error output of `csi`, run in this process."""
    out, err = io.StringIO(), io.StringIO()
    argv = ["csi", *map(str, arguments)]
    with patch.object(sys, "argv", argv), redirect_stdout(out), redirect_stderr(err):
        try:
            main()
        except SystemExit as stop:
            return stop.code, out.getvalue(), err.getvalue()


def share(population, test):
    return sum(chance for x, chance in population.items() if test(x))


def evenly(rows):
    return {x: count / len(rows) for x, count in Counter(rows).items()}


def read_csv(file):
    with file.open(newline="", encoding="utf-8-sig") as stream:
        return list(csv.DictReader(stream))


def write_csv(file, rows):
    with file.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


class Visit:
    def __init__(self, world, folder, ledger):
        self.world = world = shared(world)
        self.folder, self.ledger = folder, ledger
        self.target = folder / "translation.py"
        self.target.write_text(user_file(world))
        classes = runpy.run_path(self.target)
        self.task, self.rule = classes["Translation"](), classes["Halves"]()
        self.files = {}
        self.labelled = {x: world.given(x) for x in world.labelled_rows if world.source == "files"}
        if self.labelled:
            self._write("labelled", world.labelled_rows, world.given)
        if world.test_rows:
            self._write("test", world.test_rows, world.truth.get)
        if world.source != "sampler":
            self.files["unlabelled"] = folder / "unlabelled.txt"
            self.files["unlabelled"].write_text("\n".join(world.unlabelled_rows) + "\n")

    def _write(self, role, problems, label_of):
        self.files[role] = self.folder / f"{role}.csv"
        write_csv(self.files[role], [{"problem": x, "label": label_of(x)} for x in problems])

    @property
    def has_blanks(self):
        return None in self.labelled.values()

    @property
    def is_noisy(self):
        """Whether a wrong label is given as true. A teacher's labels never are."""
        world = self.world
        if world.source == "teacher":
            return False
        labelled = self.labelled or (x for x in world.truth if size(x) <= world.seed_size)
        return any(world.given(x) not in (None, world.truth[x]) for x in labelled)

    def accuracy(self, population, answer):
        return share(population, lambda x: answer(x) == self.world.truth[x])

    def model(self, memory):
        return partial(self.world.answer, memory=memory)

    # Runs

    def settings(self):
        world = self.world
        settings = {"test.problems": PROBLEMS}
        if world.source != "files":
            settings["seed_sizes"] = f"1..{world.seed_size}"
        if world.source == "sampler":
            settings |= {"step": 1, "rounds": len(world.large)}
            settings |= {"data.seed_examples": world.rows // 3, "data.examples": world.rows // 3}
        return settings

    def train(self, strategy="filtered", seed=0):
        """The run and its model's memory after each round, or None if the run is refused."""
        world = self.world
        FITS.clear()
        try:
            run = csi_theory.improve(
                self.target,
                out=self.folder / "runs" / f"{strategy}-{seed}",
                learner=f"{self.target}:Model",
                teacher=f"{self.target}:Teacher" if world.source == "teacher" else None,
                config=self.settings() | {"test.baselines": True},
                strategy=strategy,
                seed=world.seed + seed,
                **self.files,
            )
        except (InputError, RunError) as error:
            self.ledger.refusal("run", str(error), self.causes_to_stop())
            return None
        self.ledger.exact("run", self.has_blanks, False, "of a blank label being trained on")
        return run, list(FITS)

    def causes_to_stop(self):
        world, causes = self.world, {}
        if self.has_blanks:
            causes["a blank label"] = r"labelled\.csv: line \d+.*missing"
        if world.rule == "wrong" or world.labels == "noisy":
            causes["labels contradict the rule"] = "contradict"
        if min(map(self.acceptance, world.large)) < 0.02:
            causes["the rule accepts nothing"] = "accepted none|no round can begin"
        unlabelled = set(world.unlabelled_rows)
        if unlabelled <= set(world.test_rows):
            causes["the test file holds every problem"] = "--test"
        return causes

    def acceptance(self, n):
        """The share of problems of size `n` that get a label from the model's answers to halves."""
        world = self.world
        return share(world.chances[n], lambda x: world.compose_down_to(x, n - 1, self.model({})))

    def tested(self, n, name="all"):
        """The problems that a score at size `n` speaks for, each with its chance."""
        rows = [x for x in self.world.test_rows if size(x) == n]
        return evenly(rows) if rows and name != "labelled" else self.world.chances[n]

    def noise_in_tests(self, sizes):
        return NOISY_TESTS if self.is_noisy and min(sizes) <= self.world.seed_size else ""

    def judge_scores(self, run, memories):
        ledger = self.ledger
        for row in run.scores():
            n, memory = int(row["size"]), memories[row["round"]]
            where = f"at size {n} after round {row['round']}"
            population, model = self.tested(n), self.model(memory)
            own = [x for x in self.world.labelled_rows if size(x) == n and x in self.labelled]
            if own and row["total"] == min(len(own), PROBLEMS):
                population = evenly(own)  # none could be held out, so the score is of the file
            excuse = self.noise_in_tests([n])
            truth, observed = self.accuracy(population, model), [row["accuracy"]] * 2
            stated = row["low"], row["high"]
            # These rows are not drawn as the others are, so their misses are counted apart.
            of = " of labelled rows" if self.labelled and n <= self.world.seed_size else ""
            ledger.interval(
                f"score{of}", stated, truth, observed, row["total"], where, excuse=excuse
            )

            unseen = {x: chance for x, chance in population.items() if x not in memory}
            rest, count = sum(unseen.values()), row["unseen_total"]
            ledger.share(f"seen share{of}", row["total"] - count, row["total"], 1 - rest, where)
            if count and rest:
                truth = self.accuracy(unseen, model) / rest
                ledger.share("unseen accuracy", row["unseen_correct"], count, truth, where, excuse)

        if rows := self.world.test_rows:
            last = [row for row in run.scores("test") if row["round"] == run.round]
            said = [sum(row[key] for row in last) for key in ("correct", "total")]
            right = sum(self.model(memories[-1])(x) == self.world.truth[x] for x in rows)
            ledger.exact("score of a test file", said, [right, len(rows)])

    # Comparisons

    def judge_comparison(self, trained):
        """`trained` has, for each strategy, what `train` gave under each seed."""
        stored = read_runs(self.folder / "runs")
        results = {path.name: found for path, found in stored.items()}
        methods, models = [], {}
        for name in (*trained, "seed", "inference"):
            baseline = "" if name in trained else name
            own = trained["filtered" if baseline else name]
            runs = [results[run.path.name] for run, _ in own]
            methods.append(compare.Method(name, runs, baseline))
            models[name] = [self.method(name, memories) for _, memories in own]
        rows = compare.ComparisonTable(methods).rows()
        run, _ = trained["filtered"][0]
        scored = run.scores("test" if self.world.test_rows else "all")
        totals = {int(row["size"]): row["total"] for row in scored if row["round"] == run.round}
        self.judge_table(rows, models, totals)
        if self.world.source != "teacher":
            distinct = [len(memories[0]) for _, memories in trained["filtered"]]
            said = next(row["true_labels"] for row in rows if row["method"] == "filtered")
            self.ledger.exact("true labels of a method", said, sum(distinct) / len(distinct))

    def judge_compare_command(self, *names):
        """Its runs train in other processes, so this needs a model that does not learn."""
        world, out = self.world, self.folder / "comparison"
        flags = [f"--set={key}={value}" for key, value in self.settings().items()]
        flags += [f"--methods={','.join(names)}", "--seeds=0..1", "--jobs=1", f"--out={out}"]
        status, _, err = command("compare", self.target, f"--learner={self.target}:Model", *flags)
        assert status == 0, err
        rows = read_csv(out / "table.csv")
        for row in rows:
            for key in row.keys() - {"method", "size", "measure", "note"}:
                row[key] = float(row[key]) if row[key] else None
        self.ledger.exact("methods", {row["method"] for row in rows}, {*names})
        memories = [dict.fromkeys(world.chances[world.seed_size])]
        models = {name: [self.method(name, memories)] for name in names}
        self.judge_table(rows, models, dict.fromkeys(range(1, LARGEST + 1), PROBLEMS))

    def method(self, name, memories):
        """The function with which a method of a comparison answers."""
        if name not in ("seed", "inference", "matched"):
            return self.model(memories[-1])
        seed_model = self.model(memories[0])
        if name == "seed":
            return seed_model
        leaf_size = max(map(size, memories[0]))
        return lambda x: self.world.compose_down_to(x, leaf_size, seed_model, falls_back=True)

    def judge_table(self, rows, models, totals):
        """`models` has each method's model under each seed, and `totals` each size's weight."""
        truths = {}
        for name, own in models.items():
            for n in totals:
                truths[name, n] = sum(self.accuracy(self.tested(n), each) for each in own) / len(
                    own
                )

        def truth(name, sizes):
            return sum(truths[name, n] * totals[n] for n in sizes) / sum(map(totals.get, sizes))

        for row in rows:
            if row["measure"] != "accuracy":
                continue  # agreement is offered as an estimate, and makes no claim about the truth
            ends = [1, LARGEST] if row["size"] == "all" else [*map(int, row["size"].split(".."))]
            sizes = [n for n in totals if ends[0] <= n <= ends[-1]]
            name, total, excuse = row["method"], row["problems"], self.noise_in_tests(sizes)
            where, own = f"for {name} at size {row['size']}", truth(name, sizes)
            stated, observed = (row["low"], row["high"]), [row["mean"]] * 2
            self.ledger.interval("comparison", stated, own, observed, total, where, excuse=excuse)
            if row["difference"] is not None:
                # Halved and shifted, a difference is the mean of a quantity between 0 and 1.
                keys = "difference_low", "difference_high", "difference", "difference"
                *stated, least, most = ((1 + row[key]) / 2 for key in keys)
                gap = (1 + own - truth("filtered", sizes)) / 2
                kind = "difference of methods"
                self.ledger.interval(kind, stated, gap, (least, most), total, where, excuse=excuse)

    # Certificates

    def certify_run(self, run, memories):
        world = self.world
        known = self.labelled | {x: world.truth[x] for x in world.test_rows}
        if world.source == "sampler":
            known = memories[0]
        weights = world.size_weights
        if world.source == "sampler":
            weights = dict.fromkeys(range(1, LARGEST + 1), 1)
        ask = partial(self._ask_command, "certify", run.path, "--problems", PROBLEMS)
        self.certify("a run", ask, run.path, memories[-1], weights, known)

    def certify_predictions(self):
        world, out, file = self.world, self.folder / "predictions", self.folder / "answers.jsonl"
        memory = self.outside_memory()
        model = self.model(memory)
        problems = world.draw_rows(world.size_weights, PREDICTIONS, "predictions")
        lines = (json.dumps({"problem": x, "prediction": model(x)}) for x in problems)
        file.write_text("\n".join(lines) + "\n")
        flags = ["--predictions", file, "--out", out, "--seed-sizes", f"1..{world.seed_size}"]
        if self.labelled:
            flags += ["--labels", self.files["labelled"]]
        ask = partial(self._ask_command, "certify", self.target, *flags)
        self.certify("predictions", ask, out, memory, world.size_weights, self.labelled, problems)

    def certify_live_model(self):
        world, out = self.world, self.folder / "live"
        memory = self.outside_memory()
        model = self.model(memory)
        options = {"out": out, "seed_sizes": f"1..{world.seed_size}", "problems": PROBLEMS}
        if world.source == "sampler":
            weights = dict.fromkeys(world.large, 1)
            options |= {"sizes": f"{world.large[0]}..{LARGEST}", "seed": world.seed}
        else:
            weights = world.size_weights
            options["unlabelled"] = self.files["unlabelled"]
        if self.labelled:
            options["labels"] = self.files["labelled"]

        def ask(assume_exact):
            try:
                return csi_theory.certify(
                    self.task,
                    self.rule,
                    lambda problems: [model(x) for x in problems],
                    assume_exact=assume_exact,
                    **options,
                ).to_dict()
            except InputError as error:
                return {"withheld": str(error)}

        self.certify("a live model", ask, out, memory, weights, self.labelled)

    def outside_memory(self):
        """That of a model which someone else trained."""
        weights = dict.fromkeys(range(1, LARGEST + 1), 1)
        return {x: self.world.truth[x] for x in self.world.draw_rows(weights, 400, "outside")}

    def _ask_command(self, *arguments, assume_exact):
        flags = ["--json", "--seed", self.world.seed, *["--assume-exact"] * assume_exact]
        status, out, err = command(*arguments, *flags)
        report = json.loads(out) if out else {"withheld": err.strip()}
        if out and status != (1 if report["withheld"] else 0):
            self.ledger.fault("certificate", f"exit status {status}, {report['withheld']=}")
        return report

    def certify(self, subject, ask, out, memory, weights, known, rows=()):
        """Ask, label the leaves truly, and ask again, until no leaf is left to label."""
        world, ledger, kind = self.world, self.ledger, f"certificate of {subject}"
        known = {x: label for x, label in known.items() if label is not None}
        judge = partial(self.judge_certificate, memory=memory, weights=weights, rows=rows)
        for _ in range(MOST_FILLINGS + 1):
            report = ask(assume_exact=False)
            is_contradicted = any(world.contradicts(x, known.get) for x in known)
            if not report["withheld"]:
                ledger.exact("no certificate against a true label", is_contradicted, False, kind)
                is_tested = report["compared"] >= NEEDED or self.has_few_problems(weights)
                ledger.exact("no certificate for an untested rule", is_tested, True, kind)
                judge(kind, report, excuse=self.hidden_failure(known))
            filled = self.fill_leaves(out)
            if not filled:
                break
            known = filled | known
        else:
            ledger.fault(kind, f"it still asks for leaves after {MOST_FILLINGS} files of them")

        if report.get("unlabelled_tests") or report.get("unlabelled_leaves"):
            ledger.fault(kind, "it asks for labels, though every cell of its files is filled in")
        if report["withheld"]:
            ledger.refusal(kind, report["withheld"], self.causes_to_withhold(weights))
            if world.rule == "wrong" or self.has_blanks:
                return
            for _ in range(MOST_FILLINGS):  # this user has proved the rule
                report = ask(assume_exact=True)
                if not self.fill_leaves(out):
                    break
            kind += ", assumed exact"
            if report["withheld"]:
                causes = {"wrong labels contradict the rule": "contradict"} if self.is_noisy else {}
                ledger.refusal(kind, report["withheld"], causes)
                return
            judge(kind, report, excuse=WRONG_LEAVES if self.is_noisy else "")
        if world.rule != "wrong" and not self.is_noisy:
            self.require_narrow(kind, report["all"], world.population(weights))

    def fill_leaves(self, out):
        """Write the true label into every empty cell, and return those labels."""
        filled = {}
        for file in out.glob("leaves*.csv"):
            rows = read_csv(file)
            empty = [row for row in rows if not row["label"]]
            for row in empty:
                row["label"] = filled[row["problem"]] = self.world.truth[row["problem"]]
            if empty:
                write_csv(file, rows)
        return filled

    def hidden_failure(self, known):
        """The certificate's condition that fails, if no label that csi can get would show it."""
        world = self.world
        if world.rule != "wrong" and not self.is_noisy:
            return ""

        def label_of(x):
            return known.get(x) or world.solve(x)

        occurring = (x for n in world.large for x in world.chances[n])
        solvable = set().union(*map(parts_of, occurring))
        if any(world.contradicts(x, label_of) for x in solvable | known.keys()):
            return ""
        return HIDDEN_NOISE if self.is_noisy else HIDDEN_RULE

    def causes_to_withhold(self, weights):
        world, causes = self.world, {}
        if self.has_blanks:
            causes["a blank label"] = r"labelled\.csv: line \d+"
        if world.rule == "wrong":
            causes["a true label contradicts the rule"] = "contradict"
        elif self.is_noisy:
            causes["wrong labels contradict the rule"] = "contradict"
        if self.has_few_problems(weights):
            causes["too few problems to test the rule on"] = f"needs {NEEDED}"
        return causes

    def has_few_problems(self, weights):
        """csi may look at fewer rows than there are, so count the parts of an ordinary sample."""
        world = self.world
        problems = world.draw_rows(weights, min(PROBLEMS, world.rows // 3), "evidence")
        parts = set().union(*map(parts_of, problems))
        composed = [x for x in parts if size(x) > 1 and world.compose(x, world.truth.get)]
        return len(composed) < 1.2 * NEEDED

    def judge_certificate(self, kind, report, *, memory, weights, rows, excuse):
        world, ledger, model = self.world, self.ledger, self.model(memory)

        def judge(kind, row, population):
            truth, total = self.accuracy(population, model), row["problems"]
            stated, observed = (row["certified"], row["upper"]), (row["proved"], 1 - row["refuted"])
            where = f"at size {row['size']}"
            ledger.interval(kind, stated, truth, observed, total, where, BOTH_BOUNDS, excuse)

        judge(kind, report["all"], world.population(weights))
        for row in report["sizes"]:
            judge(f"{kind}, by size", row, world.chances[int(row["size"])])
        if kind.startswith("certificate of a run"):
            self.judge_unseen(report["all"], world.population(weights), memory, excuse)
            if world.test_rows:
                judge("certificate of a test file", report["test"], evenly(world.test_rows))
        if rows:
            said = [report["all"][key] for key in ("problems", "unanswered")]
            truth = [len(rows), sum(model(x) is None for x in rows)]
            ledger.exact("rows and missing answers of predictions", said, truth)

    def judge_unseen(self, row, population, memory, excuse):
        unseen = {x: chance for x, chance in population.items() if x not in memory}
        rest, count = sum(unseen.values()), row["problems"] - row["seen"]
        self.ledger.share("seen share of a certificate", row["seen"], row["problems"], 1 - rest)
        if count and rest:
            truth = self.accuracy(unseen, self.model(memory)) / rest
            bounds, kind = (row["unseen_certified"], row["unseen_upper"]), "certificate on unseen"
            self.ledger.interval(kind, bounds, truth, bounds, count, "", BOTH_BOUNDS, excuse)

    def require_narrow(self, kind, row, population):
        """Only the problems that the rule cannot reach, and the sample's size, may widen it."""
        world, total = self.world, row["problems"]
        reachable = share(population, lambda x: world.compose(x, lambda y: None if " " in y else y))
        slack = sqrt(-log(BY_CHANCE) / (2 * total)) if reachable < 1 - 1e-9 else 1e-9
        widest = 1 - row["reached"] + 2 / sqrt(total) + 2 / total
        is_narrow = (
            row["reached"] >= reachable - slack and row["upper"] - row["certified"] <= widest
        )
        self.ledger.exact("a sound world's certificate is narrow", is_narrow, True, f"{kind} {row}")

    # The rule alone

    def judge_compose(self):
        world, asked = self.world, []
        model = self.model(self.outside_memory())

        def predict(problems):
            asked.extend(problems)
            return [model(x) for x in problems]

        problems = world.draw_rows(dict.fromkeys(range(1, LARGEST + 1), 1), PROBLEMS, "compose")
        leaf_size = world.seed_size
        labels = csi_theory.compose(
            self.rule, predict, problems, task=self.task, leaf_size=leaf_size
        )
        for x, label in zip(problems, labels, strict=True):
            self.ledger.exact(
                "composed label", label, world.compose_down_to(x, leaf_size, model), x
            )
        needless = [x for x, count in Counter(asked).items() if count > 1 or size(x) > leaf_size]
        self.ledger.exact("compose asks once for each small part", needless, [])

    def judge_check(self, *flags):
        world, ledger = self.world, self.ledger
        given = [f"--{role}={file}" for role, file in self.files.items() if role != "test"]
        flags += ("--seed", world.seed, "--trials", PROBLEMS, *(given or ["--sizes=2..4"]))
        _, out, err = command("check", self.target, "--json", *flags)
        if not out:
            ledger.refusal("verdict", err.strip(), self.causes_to_stop() if self.has_blanks else {})
            return
        report = json.loads(out)
        (rule,) = report["rules"]
        failed = [each["name"] for each in rule["checks"] if each["status"] == "failed"]

        def label_of(x):
            return self.labelled.get(x) or world.solve(x)

        problems = {x: p for n in range(2, LARGEST + 1) for x, p in world.chances[n].items()}
        if world.source != "sampler":
            problems = evenly(world.unlabelled_rows) | dict.fromkeys(self.labelled, 1)
        testable = {
            x: weight
            for x, weight in problems.items()
            if size(x) > 1 and all(map(label_of, parts_of(x))) and world.compose(x, label_of)
        }
        shown = share(testable, lambda x: world.contradicts(x, label_of))
        is_exact = not any(world.contradicts(x, world.truth.get) for x in problems)
        if report["holds"] is None:
            causes = {} if sum(testable.values()) > 0.2 else {"no true label tests the rule": ""}
            ledger.refusal("verdict", rule["checks"][0]["detail"], causes)
        elif report["holds"] is False:
            is_right = {*failed} <= {"exact", "bracketings"} and (not is_exact or self.is_noisy)
            ledger.exact("verdict", is_right, True, f"of failing {failed}")
        elif is_exact or (1 - min(shown, 1)) ** PROBLEMS < BY_CHANCE:
            is_tested = any(
                label_of(x) and world.compose(x, label_of) for x in problems if " " in x
            )
            ledger.exact("verdict", is_exact and is_tested, True, "of 'holds'")
        else:
            ledger.unseen_miss("verdict", SELDOM if shown else HIDDEN_RULE)
        if world.source == "sampler" and world.solver and world.labels == "clean":
            for row in rule["rates"].get("filtered", ()):
                self.judge_rates(row)

    def judge_rates(self, row):
        world = self.world
        accepted = {
            x: p for x, p in world.chances[row["size"]].items() if world.accepts(*halves(x))
        }
        truths = {"acceptance": sum(accepted.values())}
        if accepted:
            wrong = share(accepted, lambda x: world.contradicts(x, world.truth.get))
            truths["xi"] = wrong / truths["acceptance"]
        for name, truth in truths.items():
            if (rate := row[name])["of"]:
                observed, where = [rate["rate"]] * 2, f"for {name} at size {row['size']}"
                stated = rate["interval"]
                self.ledger.interval("rate of a check", stated, truth, observed, rate["of"], where)

    def train_and_judge(self, strategies=("filtered",), seeds=(0,)):
        trained = {}
        for strategy in strategies:
            trained[strategy] = []
            for seed in seeds:
                found = self.train(strategy, seed)
                if found is None:
                    return
                trained[strategy].append(found)
        self.judge_scores(*trained["filtered"][0])
        self.judge_comparison(trained)
        self.certify_run(*trained["filtered"][0])
