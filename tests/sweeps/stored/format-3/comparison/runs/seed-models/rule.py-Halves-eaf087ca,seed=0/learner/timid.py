class Timid:
    def fit(self, rounds):
        self.longest = max(len(x) for examples in rounds for x, _ in examples)

    def predict(self, problems):
        return [x[::-1] if len(x) <= self.longest else None for x in problems]

    def save(self, folder):
        (folder / "longest").write_text(str(self.longest))

    def load(self, folder):
        self.longest = int((folder / "longest").read_text())
