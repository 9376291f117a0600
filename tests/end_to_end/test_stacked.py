"""`tune.Stacked`, through the command and `tune.run`."""

import pytest
from harness import ROOT
from stacking import PRELUDE, expect_alike, stacked_source, synchronous_pbt

pytestmark = pytest.mark.unsanitized
RATE = {"loguniform": [1e-3, 1e-1]}

# Each lane also trains a copy of its model in plain PyTorch, on the same batches.
BESIDE_PYTORCH = """
import copy

def smoothed(model, x, y, weight):
    return loss(model, x, y) + weight * model[0].weight.square().sum()

def optimizer_for(model, config):
    options = {"lr": config["lr"], "weight_decay": config["decay"]}
    if config["kind"] == "SGD":
        options |= {"momentum": config["beta"], "nesterov": config["nesterov"]}
    else:
        options |= {"betas": (config["beta"], 0.99)}
    optimizer = getattr(torch.optim, config["kind"])(model.parameters(), **options)
    return optimizer, torch.optim.lr_scheduler.ExponentialLR(optimizer, config["beta"])

class Sweep(Line):
    shared = ["kind"]

    def build(self, config):
        model = nn.Sequential(nn.Linear(3, 5, bias=False), nn.BatchNorm1d(5), nn.Tanh(), nn.Linear(5, 1))
        return model, *optimizer_for(model, config)

    def step(self, stack):
        twins = [TWINS.setdefault(lane, twin_of(lane)) for lane in stack.lanes]
        for x, y in stack.batches(self.x, self.y, size=8):
            stack.update(smoothed, x, y, stack.values("weight"), clip=stack.values("clip"))
            for lane, (model, optimizer, _), x, y in zip(stack.lanes, twins, x.rows, y.rows):
                optimizer.zero_grad()
                smoothed(model.train(), x, y, lane.config["weight"]).backward()
                nn.utils.clip_grad_norm_(model.parameters(), lane.config["clip"])
                optimizer.step()
        stack.step_schedulers()
        for *_, scheduler in twins:
            scheduler.step()
        plain = [loss(model.eval(), self.x, self.y).item() for model, *_ in twins]
        return {"loss": stack.evaluate(loss, self.x, self.y), "plain": plain, "lanes": len(stack)}

TWINS = {}

def twin_of(lane):
    model = copy.deepcopy(lane.model)
    return model, *optimizer_for(model, lane.config)
"""


def test_each_lane_trains_as_plain_pytorch_does_with_its_own_options(lab):
    params = {
        "kind": {"grid_search": ["Adam", "AdamW", "SGD"]},
        "nesterov": {"grid_search": [False, True]},
        "lr": RATE,
        "beta": {"uniform": [0.5, 0.95]},
        **{name: {"uniform": [0.01, 1]} for name in ("decay", "weight", "clip")},
    }
    settings = {"num_samples": 3, "trials_per_worker": 9, "scheduler": {"type": "asha", "max_t": 4}}
    stacked_source(lab, BESIDE_PYTORCH, params, **settings).run(cpus=1)
    rows = [row["metrics"] for row in lab.results()]
    assert [row["loss"] for row in rows] == pytest.approx([row["plain"] for row in rows], rel=1e-3)
    assert max(row["lanes"] for row in rows) > 2


NOISY = """
def noisy(model, x, y):
    return loss(model, x + 0.1 * torch.randn_like(x), y)

class Sweep(Line):
    def build(self, config):
        model = nn.Sequential(nn.Linear(3, 8), nn.Dropout(config["dropout"]), nn.Linear(8, 1))
        return model, {"lr": config["lr"]}

    def step(self, stack):
        for x, y in stack.batches(self.x, self.y, size=8):
            stack.update(noisy, x, y)
        rates = [lane.optimizer.param_groups[0]["lr"] for lane in stack.lanes]
        return {"loss": stack.evaluate(loss, self.x, self.y), "lr": rates}
"""


def test_a_population_with_dropout_is_the_same_alone_in_lanes_and_resumed(new_lab):
    scheduler = synchronous_pbt({"lr": RATE, "dropout": [0, 0.2, 0.5]}, 2)
    settings = {"num_samples": 5, "scheduler": scheduler, "stop": {"training_iteration": 7}}
    alone, lab = (stacked_source(new_lab(), NOISY, {}, **settings) for _ in range(2))
    alone.run(cpus=1)
    lab.run("--set", "trials_per_worker=5", "--set", "stop.training_iteration=3", cpus=1)
    lab.run("--set", "trials_per_worker=2", cpus=1)
    expect_alike(lab, alone, 1e-3)
    assert len(lab.facts("trial_exploited")) >= 3
    assert all(row["metrics"]["lr"] == row["config"]["lr"] for row in lab.results())


def test_models_that_differ_in_more_than_their_tensors_are_not_stacked(lab):
    source = """
class Sweep(Line):
    def build(self, config):
        return nn.Sequential(nn.Linear(3, 1), nn.LeakyReLU(config["slope"])), {"lr": 0.1}

    def step(self, stack):
        return {"loss": stack.evaluate(lambda model: model[1](-torch.ones(())))}
"""
    params = {"slope": {"grid_search": [0.25, 0.5, 0.25]}}
    stacked_source(lab, source, params, trials_per_worker=3, stop={"training_iteration": 1})
    assert "trials differ in model.1.negative_slope" in lab.run(cpus=1).stderr
    assert lab.metric("loss") == [-0.25, -0.5, -0.25]


def test_what_would_mix_the_lanes_up_is_an_error(lab):
    source = """
class Sweep(Line):
    shared = ["slip"]

    def step(self, stack):
        losses = super().step(stack)["loss"]
        if stack.config["slip"] == "state":
            self.best = losses
        if stack.config["slip"] == "config":
            stack.config.get("lr", 0.1)
        return {"loss": losses.mean()}
"""
    params = {"lr": 0.1, "slip": {"grid_search": ["state", "config", "mean"]}}
    stacked_source(lab, source, params, trials_per_worker=3, stop={"training_iteration": 1})
    lab.run(cpus=1, status=1)
    causes = ["only setup() may set it", "Add it to `shared`", "needs a value for each lane"]
    for cause, error in zip(causes, lab.trials("error"), strict=True):
        assert cause in error


def test_a_class_of_a_script_is_stacked_and_its_checkpoint_loads(lab):
    lab.python(
        PRELUDE
        + """
results = tune.run(
    Line, param_space={"lr": tune.loguniform(0.03, 0.1)}, metric="loss", mode="min", num_samples=6,
    trials_per_worker=6, stop={"training_iteration": 40}, cpus=1,
)
model = nn.Linear(3, 1)
tune.load(results.best().checkpoint, model=model)
assert torch.allclose(model.weight, torch.ones(1, 3), atol=0.02), model.weight
"""
    )


@pytest.mark.full
def test_the_example_passes_verify_and_learns(lab):
    lab.config = ROOT / "configs/stacked_python.json"
    assert "ok      a lane equals a lone trial" in lab.tune("verify", lab.config).stdout
    lab.run()
    assert lab.best()["metrics"]["accuracy"] > 0.97
