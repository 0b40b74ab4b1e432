"""A model of your own: for each place of the answer, it learns which character to copy."""

from random import Random

import torch


class Pointer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scores = torch.nn.Parameter(torch.zeros(64, 64))

    def forward(self, x):
        return self.scores[: len(x), -len(x) :].softmax(-1)

    def fit(self, rounds):
        optimiser, rng = torch.optim.Adam(self.parameters(), lr=0.3), Random(len(rounds))
        for _ in range(100):
            optimiser.zero_grad()
            for x, y in rng.choices(rounds[-1], k=4):
                right = torch.tensor([[a == b for a in x] for b in y])
                (-(self(x) * right).sum(-1).log().sum()).backward()
            optimiser.step()

    def predict(self, problems):
        return ["".join(x[i] for i in self(x).argmax(-1).tolist()) for x in problems]

    def save(self, folder):
        torch.save(self.state_dict(), folder / "weights.pt")

    def load(self, folder):
        self.load_state_dict(torch.load(folder / "weights.pt"))
