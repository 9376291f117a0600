"""Fits a line by gradient descent. Put your own training in its place."""

import random

import tune


class Line:
    """Anything with these two methods can be tracked, as PyTorch's models and optimizers can."""

    slope = 0.0

    def state_dict(self) -> dict[str, float]:
        return {"slope": self.slope}

    def load_state_dict(self, state: dict[str, float]) -> None:
        self.slope = state["slope"]


def make_points() -> list[tuple[float, float]]:
    inputs = [random.gauss(0, 1) for _ in range(1000)]
    return [(x, 3 * x + random.gauss(0, 0.1)) for x in inputs]


def train(trial: tune.Trial) -> None:
    points = trial.cached("points", make_points)  # made once in each process
    line = Line()
    trial.track(line=line)  # restores it now if the trial is resumed, and saves it when that is due

    while trial.iteration < 27:
        batch = random.sample(points, trial.config["batch_size"])
        gradient = sum(2 * (line.slope * x - y) * x for x, y in batch) / len(batch)
        line.slope -= trial.config["lr"] * gradient
        trial.report({"loss": sum((line.slope * x - y) ** 2 for x, y in points) / len(points)})
