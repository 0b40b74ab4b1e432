from csi_theory import Rule


class Teacher:
    def predict(self, problems):
        return [x.upper() for x in problems]


class Halves(Rule):
    def split(self, x, rng):
        return x[: len(x) // 2], x[len(x) // 2 :]

    def combine(self, parts, labels):
        return "".join(labels)
