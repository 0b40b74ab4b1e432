"""Score runs on BIG-Bench Hard: python benchmarks/bbh.py PUBLISHED.json RUN ...

It prints the accuracy of each run's seed model and last model, unaided and composing at inference.
A Hugging Face teacher is also asked the whole questions, which must have numbers as answers.
"""

import json
import re
import sys
from pathlib import Path
from statistics import fmean

from csi_theory import open_run
from csi_theory.config.teaching import Teaching
from csi_theory.learners.protocol import Machine
from neural.pretrained.generation import TextGenerator

WORDS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen twenty"""
NUMBERS = {word: str(number) for number, word in enumerate(WORDS.split())}


def number_in(reply):
    """The first, in digits or as a word."""
    words = (NUMBERS.get(word, word) for word in re.findall(r"\w+", reply.lower()))
    return next(filter(str.isdigit, words), None)


def teacher_alone(name, truth):
    replies = {}
    teacher = TextGenerator(name, Teaching(max_tokens=20), Machine("cpu"))
    teacher.ask([question for question, _ in truth], replies.__setitem__)
    return fmean(number_in(replies[question].text) == answer for question, answer in truth)


def accuracy(run, truth, compose):
    labels = run.predict([run.formatter.read_problem(question) for question, _ in truth], compose)
    write = run.dataset.task.write_answer
    pairs = zip(labels, truth, strict=True)
    return fmean(label is not None and write(label) == answer for label, (_, answer) in pairs)


if __name__ == "__main__":
    rows = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))["examples"]
    truth = [(row["input"], row["target"]) for row in rows]
    for folder in sys.argv[2:]:
        seed, last = open_run(folder, 0), open_run(folder)
        if last.config.teacher.startswith("hf:"):
            print(f"{folder}: teacher alone {teacher_alone(last.config.teacher[3:], truth):.3f}")
        for name, run in (("seed model", seed), ("last model", last)):
            unaided, composing = accuracy(run, truth, False), accuracy(run, truth, True)
            print(f"{folder}: {name} {unaided:.3f}, composing {composing:.3f}", flush=True)
