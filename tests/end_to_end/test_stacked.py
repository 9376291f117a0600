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
    labels = (y[:, 0] > 0).long()
    logits = model.table((x > 0).long()).sum(1)
    entropy = nn.functional.cross_entropy(logits, labels, label_smoothing=weight)
    return loss(model.net, x, y) + entropy

def size(model):
    return sum(each.abs().sum() for each in model.parameters())

def optimizer_for(model, config):
    options = {"lr": config["lr"], "weight_decay": config["decay"]}
    if config["kind"] == "SGD":
        options |= {"momentum": config["beta"], "nesterov": config["nesterov"]}
    else:
        options |= {"betas": (config["beta"], 0.99)}
    optimizer = getattr(torch.optim, config["kind"])(model.parameters(), **options)
    return optimizer, torch.optim.lr_scheduler.ExponentialLR(optimizer, config["beta"])

class Sweep(Line):
    shared = ["kind", "has_unused"]

    def build(self, config):
        hidden = nn.Linear(3, 5, bias=False), nn.BatchNorm1d(5), nn.Tanh()
        net = nn.Sequential(*hidden, nn.Linear(5, 1))
        model = nn.ModuleDict({"net": net, "table": nn.Embedding(2, 2, padding_idx=0)})
        if config["has_unused"]:
            model["unused"] = nn.Linear(4, 4)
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
        def score(model):
            return smoothed(model, self.x, self.y, 0.0) + size(model)
        plain = [score(model.eval()).item() for model, *_ in twins]
        return {"loss": stack.evaluate(score), "plain": plain, "lanes": len(stack)}

TWINS = {}

def twin_of(lane):
    model = copy.deepcopy(lane.model)
    return model, *optimizer_for(model, lane.config)
"""


def test_each_lane_trains_as_plain_pytorch_does_with_its_own_options(lab):
    params = {
        "kind": {"grid_search": ["Adam", "AdamW", "SGD"]},
        "has_unused": {"grid_search": [False, True]},
        "nesterov": {"choice": [False, True]},
        "lr": RATE,
        "beta": {"uniform": [0.5, 0.95]},
        **{name: {"uniform": [0.01, 1]} for name in ("decay", "weight", "clip")},
    }
    settings = {
        "num_samples": 4,
        "trials_per_worker": 18,
        "scheduler": {"type": "asha", "max_t": 4},
    }
    stacked_source(lab, BESIDE_PYTORCH, params, **settings).run(cpus=1)
    rows = [row["metrics"] for row in lab.results()]
    assert [row["loss"] for row in rows] == pytest.approx([row["plain"] for row in rows], rel=1e-3)
    assert max(row["lanes"] for row in rows) > 2


NOISY = """
def noisy(model, x, y, mixes):
    if mixes:
        share = torch.distributions.Gamma(2.0, 2.0).sample().tanh()
        x = share * x + (1 - share) * x[torch.randperm(len(x))] + 0.1 * torch.randn_like(x)
    return loss(model, nn.functional.dropout(x, model[1].p), y)

class Sweep(Line):
    def build(self, config):
        model = nn.Sequential(nn.Linear(3, 8), nn.Dropout(config["dropout"]), nn.Linear(8, 1))
        return model, {"lr": config["lr"]}

    def step(self, stack):
        for x, y in torch.utils.data.DataLoader(list(zip(self.x, self.y)), 8, shuffle=True):
            stack.update(noisy, x, y, False)
        for x, y in stack.batches(self.x, self.y, size=8):
            stack.update(noisy, x, y, True)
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


SLIPS = {
    "self.best = losses": "only setup() may set it",
    "stack.config.get('lr', 0.1)": "Add it to `shared`",
    "metrics['loss'] = losses.mean()": "needs a value for each lane",
    "self.history.append(1)": "step() changes self.history",
    "model.in_features = 5": "step() changes model.in_features",
    "model.bias.data = model.bias.data * 2": "step() changes model.bias.data",
    "model.bias.requires_grad_(False)": "step() changes model.bias.requires_grad",
    "built.bias = BIAS": "model.bias is another trial's too",
    "built.bias.register_hook(abs)": "has a gradient hook",
    "built, self.criterion.label_smoothing = built, 0.1": "changes self.criterion.label_smoothing",
}
SLIPPING = """
BIAS = nn.Parameter(torch.zeros(1))

class Sweep(Line):
    shared = ["slip"]

    def setup(self, config):
        super().setup(config)
        self.criterion, self.history = nn.CrossEntropyLoss(), []

    def build(self, config):
        built, options = super().build(config)
        if config["slip"].startswith("built"):
            exec(config["slip"])
        return built, options

    def step(self, stack):
        metrics = super().step(stack)
        losses, model = metrics["loss"], stack.lanes[-1].model
        if not stack.config["slip"].startswith("built"):
            exec(stack.config["slip"])
        return metrics
"""


def test_what_would_mix_the_lanes_up_is_an_error(lab):
    params = {"lr": 0.1, "slip": {"grid_search": ["built.bias = BIAS", *SLIPS]}}
    stacked_source(lab, SLIPPING, params, trials_per_worker=11, stop={"training_iteration": 1})
    lab.run(cpus=1, status=1)
    for cause, error in zip(SLIPS.values(), lab.trials("error")[1:], strict=True):
        assert cause in error


SHARING = """
import types

ARGS, X = types.SimpleNamespace(scale=1), torch.ones(4, 3)

class Sweep(Line):
    shared = ["slip"]

    def setup(self, config):
        self.x, self.y = X, X[:, :1]
        if config["slip"] == "setup":
            self.x *= 2

    def build(self, config):
        if config["slip"] == "build":
            ARGS.scale = config["lr"]
        return super().build(config)

    def step(self, stack):
        return {"loss": stack.evaluate(lambda model: ARGS.scale * loss(model, self.x, self.y))}
"""


@pytest.mark.parametrize(
    ("slip", "cause"), [("setup", "setup() changes X,"), ("build", "build() changes ARGS.scale,")]
)
def test_a_change_to_the_scripts_variables_stops_the_run(lab, slip, cause):
    params = {"lr": {"grid_search": [0.1, 0.2]}, "slip": slip}
    stacked_source(lab, SHARING, params, trials_per_worker=2, stop={"training_iteration": 1})
    assert cause in lab.run(cpus=1, status=1).stderr
    assert not lab.results()


def test_an_ended_lanes_optimizer_is_freed_while_others_train(lab):
    source = """
import gc, weakref

MADE = []

class Sweep(Line):
    def build(self, config):
        model = nn.Linear(3, 1)
        adam, schedules = torch.optim.Adam(model.parameters()), torch.optim.lr_scheduler
        MADE.append(weakref.ref(adam))
        return model, adam, schedules.SequentialLR(adam, [schedules.LinearLR(adam)], [])

    def step(self, stack):
        stack.step_schedulers()
        gc.collect()
        done = [lane.config["steps"] <= lane.attempt.iteration + 1 for lane in stack.lanes]
        alive = sum(each() is not None for each in MADE)
        return {**super().step(stack), "alive": alive, "done": done}
"""
    params = {"steps": {"grid_search": [9, 1, 1, 1, 1]}}
    stacked_source(lab, source, params, trials_per_worker=2).run(cpus=1)
    assert lab.metric("alive")[0] == 1


def test_a_clone_has_its_own_value_in_a_buffer_and_a_plateau_lowers_each_lanes_rate(lab):
    source = """
class Sweep(Line):
    def build(self, config):
        model = nn.Linear(3, 1)
        model.register_buffer("k", torch.tensor(config["k"]))
        model.register_buffer("count", torch.tensor(0))
        sgd = torch.optim.SGD(model.parameters(), 1)
        return model, sgd, torch.optim.lr_scheduler.ReduceLROnPlateau(sgd, factor=0.5, patience=0)

    def step(self, stack):
        metrics = stack.evaluate(lambda model: {"loss": model.k, "count": model.count.add_(1)})
        stack.step_schedulers(torch.ones(len(stack)))
        return {**metrics, "lr": [lane.optimizer.param_groups[0]["lr"] for lane in stack.lanes]}
"""
    scheduler = synchronous_pbt({"k": {"uniform": [1, 2]}}, 1)
    settings = {"num_samples": 4, "trials_per_worker": 4, "stop": {"training_iteration": 4}}
    stacked_source(lab, source, {}, scheduler=scheduler, **settings).run(cpus=1)
    assert lab.facts("trial_exploited")
    for row in lab.results():
        count = row["training_iteration"]
        expected = {"loss": row["config"]["k"], "count": count, "lr": 0.5 ** (count - 1)}
        assert row["metrics"] == pytest.approx(expected)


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


def test_a_draw_that_comes_late_is_still_the_lanes_own(new_lab):
    source = """
class Sweep(Line):
    def step(self, stack):
        def draw(model, is_due):
            return model.bias[0] + (torch.randn(()) if is_due else 0)
        return {"loss": [stack.evaluate(draw, is_due) for is_due in (False, True)][-1]}
"""
    settings = {"num_samples": 3, "stop": {"training_iteration": 2}}
    alone, lab = (
        stacked_source(new_lab(), source, {"lr": 1}, trials_per_worker=n, **settings)
        for n in (1, 3)
    )
    for process in [alone.start(cpus=1), lab.start(cpus=1)]:
        lab.finish(process)
    assert lab.outcome() == alone.outcome()
