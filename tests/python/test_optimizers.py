"""A clone's optimizer and LR schedule are where plain PyTorch would have them under its config."""

import io
import random

import pytest
import torch
from torch.optim import lr_scheduler as lrs
from torch.optim.swa_utils import SWALR
from tune._state import optim
from tune._state.optim import hooks
from tune._state.parts import add_parts

pytestmark = pytest.mark.filterwarnings("ignore:.*(lr_scheduler|meta parameter|epoch parameter)")


@pytest.fixture(autouse=True, scope="module")
def as_in_a_worker():
    hooks.install(torch.optim)
    hooks.install_in_loaders(torch.utils.data.dataloader)
    yield
    optim.current = optim.AttemptContext()


class Attempt:
    """`build(config, model)` returns the optimizer and its schedulers, by name."""

    def __init__(self, build, config, device="cpu", is_tracked=True):
        self.config = config
        optim.current = self.context = optim.AttemptContext(config)
        torch.manual_seed(0)
        self.model = torch.nn.Linear(2, 1, device=device)
        self.objects = {"model": self.model, **build(config, self.model)}
        self.optimizer = self.objects["optimizer"]
        self.schedulers = [each for each in self.objects.values() if hasattr(each, "last_epoch")]
        self.parts = add_parts(self.objects, "cpu", []) if is_tracked else None
        self.has_begun = False

    def train(self, iterations, steps=1, first=0, also=lambda attempt, iteration: None):
        """Returns the rates and the momentum of each step."""
        optim.current, seen = self.context, []
        for part in (self.parts or []) * (not self.has_begun):
            part.on_loop_start()
        self.has_begun = True
        self.context.on_loop_start()
        for iteration in range(first, first + iterations):
            also(self, iteration)
            for _ in range(steps):
                for group in self.optimizer.param_groups:
                    seen += [float(group["lr"]), group.get("momentum", 0)]
                for parameter in self.model.parameters():
                    parameter.grad = torch.ones_like(parameter)
                self.optimizer.step()
                for each in self.schedulers:
                    each.step(*[iteration % 4] * isinstance(each, lrs.ReduceLROnPlateau))
            self.context.on_report()
        return seen

    def take_over(self, donor, folder, order=list):
        for name in order(self.objects):
            optim.current = donor.context
            if self.parts is None:
                torch.save(donor.objects[name].state_dict(), file := io.BytesIO())
                optim.current = self.context
                self.objects[name].load_state_dict(torch.load(io.BytesIO(file.getvalue())))
                continue
            index = list(self.objects).index(name)
            (folder / name).mkdir(exist_ok=True)
            donor.parts[index].save(folder / name)
            optim.current = self.context
            self.parts[index].load(folder / name)
        return self


def with_sgd(*schedules, **options):
    def build(config, model):
        groups = [{"params": [model.weight]}, {"params": [model.bias], "lr": config["lr"] / 2}]
        optimizer = torch.optim.SGD(groups, config["lr"], momentum=0.9, **options)
        made = {f"schedule{at}": each(optimizer, config) for at, each in enumerate(schedules)}
        return {"optimizer": optimizer, **made}

    return build


class Table(lrs.LRScheduler):
    def __init__(self, optimizer, config):
        self.factors = torch.linspace(1, config["gamma"], 60)
        super().__init__(optimizer)

    def get_lr(self):
        return [lr * self.factors[self.last_epoch].item() for lr in self.base_lrs]


SIMPLE = [
    lambda o, c: lrs.StepLR(o, c["length"], c["gamma"]),
    lambda o, c: lrs.MultiStepLR(o, [2, c["length"] + 2], c["gamma"]),
    lambda o, c: lrs.ExponentialLR(o, c["gamma"]),
    lambda o, c: lrs.LinearLR(o, c["gamma"], total_iters=c["length"]),
    lambda o, c: lrs.ConstantLR(o, c["gamma"], c["length"]),
    lambda o, c: lrs.PolynomialLR(o, 30 + c["length"], 2),
    lambda o, c: lrs.MultiplicativeLR(o, lambda step: c["gamma"]),
    lambda o, c: lrs.LambdaLR(o, lambda step: min(step / c["length"], c["gamma"])),
    lambda o, c: lrs.CosineAnnealingLR(o, 3 * c["length"], c["floor"]),
    lambda o, c: lrs.CosineAnnealingWarmRestarts(o, c["length"], 2, c["floor"]),
    Table,
]
ALONE = [
    lambda o, c: lrs.OneCycleLR(o, [c["lr"], c["floor"]], 40 + c["length"]),
    lambda o, c: lrs.CyclicLR(o, c["floor"], c["lr"], c["length"]),
    lambda o, c: lrs.ReduceLROnPlateau(o, factor=c["gamma"], patience=1, min_lr=c["floor"]),
    lambda o, c: SWALR(o, c["floor"], c["length"]),
]


def draw_schedule(draw):
    one, other = draw.choice(SIMPLE), draw.choice(SIMPLE)
    return draw.choice(
        [
            one,
            draw.choice(ALONE),
            lambda o, c: lrs.SequentialLR(o, [one(o, c), other(o, c)], [c["length"]]),
            lambda o, c: lrs.ChainedScheduler([one(o, c), other(o, c)]),
        ]
    )


def draw_config(draw):
    return {
        "lr": draw.uniform(0.02, 0.2),
        "gamma": draw.uniform(0.3, 0.9),
        "floor": draw.uniform(0.001, 0.009),
        "length": draw.randint(2, 9),
    }


@pytest.mark.parametrize("seed", range(150))
def test_a_clone_of_a_clone_has_the_rates_of_its_own_config(tmp_path, seed):
    draw = random.Random(seed)
    build = with_sgd(*(draw_schedule(draw) for _ in range(draw.choice([0, 1, 1, 1, 2]))))
    is_tracked, cut_at, done = draw.random() < 0.5, draw.randrange(40), 0

    def cut_by_hand(attempt, iteration):
        for group in attempt.optimizer.param_groups * (iteration == cut_at):
            group["lr"] *= 0.7

    attempt = Attempt(build, config := draw_config(draw), is_tracked=is_tracked)
    for _ in range(3):
        attempt.train(length := draw.randint(1, 7), first=done, also=cut_by_hand)
        done += length
        mutated = draw.sample(sorted(draw_config(draw).items()), draw.randint(0, 4))
        clone = Attempt(build, config := {**config, **dict(mutated)}, is_tracked=is_tracked)
        attempt = clone.take_over(
            attempt, tmp_path, lambda names: draw.sample([*names], len(names))
        )

    always = Attempt(build, config, is_tracked=False)
    always.train(done, also=cut_by_hand)
    assert attempt.train(8, first=done) == pytest.approx(always.train(8, first=done), rel=1e-6)


@pytest.mark.parametrize("is_tracked", [True, False])
def test_a_resume_is_exact_and_saves_the_same_state(tmp_path, is_tracked):
    for schedule in SIMPLE + ALONE:
        build, config = with_sgd(schedule), draw_config(random.Random(0))
        first = Attempt(build, config, is_tracked=is_tracked)
        first.train(5)
        second = Attempt(build, config, is_tracked=is_tracked).take_over(first, tmp_path)
        assert second.train(8, first=5) == first.train(8, first=5)
        assert second.model.weight.equal(first.model.weight)
        assert second.optimizer.state_dict()["tune"] == first.optimizer.state_dict()["tune"]


def one_cycle(o, c):
    return lrs.OneCycleLR(o, 0.1, epochs=c["epochs"], steps_per_epoch=1200 // c["batch"])


def linear_decay(o, c):
    total = c["epochs"] * (1200 // c["batch"])
    return lrs.LambdaLR(o, lambda step: 1 - step / total)


@pytest.mark.parametrize("schedule", [one_cycle, linear_decay])
@pytest.mark.parametrize("change", [{"batch": 48}, {"batch": 30}, {"epochs": 12}, {"epochs": 8}])
def test_a_schedule_by_batches_follows_a_new_batch_size_or_length(tmp_path, schedule, change):
    config = {"lr": 0.1, "epochs": 10, "batch": 40}
    donor, always = (Attempt(with_sgd(schedule), each) for each in (config, config | change))
    donor.train(4, 30)
    always.train(4, steps := 1200 // always.config["batch"])
    clone = Attempt(with_sgd(schedule), config | change).take_over(donor, tmp_path)
    assert clone.train(2, steps) == pytest.approx(always.train(2, steps))


@pytest.mark.parametrize("change", [{"batch": 64}, {"batch": 30, "epochs": 14}])
@pytest.mark.parametrize("schedule", [one_cycle, lambda o, c: lrs.ExponentialLR(o, 0.99)])
def test_a_data_loader_tells_the_steps_of_an_epoch(tmp_path, schedule, change):
    def train(attempt, epochs):
        optim.current = attempt.context
        loader = torch.utils.data.DataLoader(range(1200), attempt.config["batch"], drop_last=True)
        return attempt.train(epochs, len(list(loader)))

    config = {"lr": 0.1, "epochs": 10, "batch": 40}
    donor, always = (Attempt(with_sgd(schedule), each) for each in (config, config | change))
    train(donor, 4)
    train(always, 4)
    clone = Attempt(with_sgd(schedule), config | change).take_over(donor, tmp_path)
    assert train(clone, 2) == pytest.approx(train(always, 2))


def test_a_warm_up_that_the_loop_has_finished_stays_finished(tmp_path):
    donor, clone = (
        Attempt(with_sgd(SIMPLE[3], SIMPLE[2]), {"lr": 0.1, "gamma": 0.5, "length": length})
        for length in (4, 8)
    )
    warm_up, decay = donor.schedulers
    for donor.schedulers, steps in ([warm_up], 4), ([decay], 1):
        donor.train(1, steps)
    assert clone.take_over(donor, tmp_path).train(1)[0] == pytest.approx(0.05)


def test_a_place_with_two_readings_is_refused_by_name(tmp_path):
    donor = Attempt(with_sgd(one_cycle), {"lr": 0.1, "epochs": 10, "batch": 40})
    donor.train(4, 30)
    clone = Attempt(with_sgd(one_cycle), {"lr": 0.1, "epochs": 14, "batch": 30})
    with pytest.raises(ValueError, match=r"total_steps from 300 to 560.* 40 steps, not 30"):
        clone.take_over(donor, tmp_path).train(1, 40)


def test_the_history_of_a_long_schedule_stays_short():
    attempt = Attempt(with_sgd(SIMPLE[2], SIMPLE[3]), draw_config(random.Random(0)))
    attempt.train(2, 500)
    assert len(attempt.optimizer.state_dict()["tune"]) < 1500


def test_a_state_without_a_note_is_taken_for_the_donors(tmp_path):
    donor, always, clone = (
        Attempt(with_sgd(SIMPLE[8]), {"lr": lr, "length": 5, "floor": 0.01}, is_tracked=False)
        for lr in (0.1, 0.3, 0.3)
    )
    donor.train(4)
    always.train(4)
    optim.current, clone.context.is_clone = clone.context, True
    for name in ("optimizer", "schedule0"):
        state = donor.objects[name].state_dict()
        del state["tune"]
        clone.objects[name].load_state_dict(state)
    assert clone.train(3) == pytest.approx(always.train(3))


def test_going_back_to_earlier_state_within_a_trial_is_left_to_torch():
    attempt = Attempt(with_sgd(SIMPLE[2]), {"lr": 0.1, "gamma": 0.5}, is_tracked=False)
    attempt.train(1)
    earlier = attempt.optimizer.state_dict()
    attempt.train(3)
    attempt.optimizer.load_state_dict(earlier)
    assert attempt.train(2)[::4] == [0.05, 0.025]


def adam(config, model):
    options = {key: value for key, value in config.items() if key != "is_tensor"}
    if config.get("is_tensor"):
        options["lr"] = torch.tensor(config["lr"])
    optimizer = torch.optim.Adam(model.parameters(), **options)
    return {"optimizer": optimizer, "schedule": lrs.ExponentialLR(optimizer, 0.5)}


def test_other_options_take_their_new_values_with_the_moments_that_they_need(tmp_path):
    donor = Attempt(adam, {"lr": 0.5, "is_tensor": True, "fused": True})
    donor.train(2)
    changes = {"lr": 1.0, "betas": (0.5, 0.99), "amsgrad": True}
    clone = Attempt(adam, donor.config | changes).take_over(donor, tmp_path)
    assert torch.is_tensor(clone.optimizer.param_groups[0]["lr"])
    assert clone.train(2)[::2] == [0.25, 0.125]
    assert clone.optimizer.param_groups[0]["betas"] == (0.5, 0.99)


@pytest.mark.parametrize(
    ("options", "step_device"),
    [({}, "cpu"), ({"fused": True}, "meta"), ({"capturable": True}, "meta")],
)
def test_moments_go_to_the_receivers_device(tmp_path, options, step_device):
    """`meta` stands in for a second device."""
    donor = Attempt(adam, {"lr": 0.1})
    donor.train(1)
    clone = Attempt(adam, {"lr": 0.1, **options}, "meta").take_over(donor, tmp_path)
    state = clone.optimizer.state[clone.model.weight]
    devices = {key: value.device.type for key, value in state.items()}
    assert devices == {"exp_avg": "meta", "exp_avg_sq": "meta", "step": step_device}


def frozen_bias(config, model):
    model.bias.requires_grad_(False)
    return {"optimizer": torch.optim.Adam([model.weight], config["lr"])}


def unfreeze(rate):
    def at_the_second(attempt, iteration):
        if iteration == 1:
            attempt.model.bias.requires_grad_(True)
            attempt.optimizer.add_param_group(
                {"params": attempt.model.bias, **rate(attempt.config)}
            )

    return at_the_second


@pytest.mark.parametrize(
    ("rate", "change", "wanted"),
    [
        (lambda config: {"lr": 0.003}, {}, 0.003),
        (lambda config: {}, {"lr": 0.2}, 0.2),
        (lambda config: {"lr": config["late_lr"]}, {"lr": 0.2, "late_lr": 0.04}, 0.04),
    ],
)
def test_a_group_that_training_has_added_is_there_again(tmp_path, rate, change, wanted):
    donor = Attempt(frozen_bias, {"lr": 0.1, "late_lr": 0.01})
    donor.train(3, also=unfreeze(rate))
    clone = Attempt(frozen_bias, donor.config | change).take_over(donor, tmp_path)
    clone.train(0)
    assert clone.model.bias.requires_grad
    assert clone.optimizer.state[clone.model.bias]["step"] == 2
    assert clone.train(1, first=1, also=unfreeze(rate))[2] == wanted


def test_an_added_rate_that_may_or_may_not_follow_the_config_is_refused(tmp_path):
    donor = Attempt(frozen_bias, {"lr": 0.1})
    donor.train(3, also=unfreeze(lambda config: {"lr": 0.003}))
    with pytest.raises(ValueError, match=r"add_param_group gave a group the rate 0\.003"):
        Attempt(frozen_bias, {"lr": 0.2}).take_over(donor, tmp_path)


def test_what_the_set_up_freezes_follows_the_clones_config(tmp_path):
    donor = Attempt(with_sgd(), {"lr": 0.1})
    donor.model.bias.requires_grad_(False)
    donor.train(1)
    clone = Attempt(with_sgd(), {"lr": 0.1}).take_over(donor, tmp_path)
    clone.train(1)
    assert clone.model.bias.requires_grad


@pytest.mark.parametrize(
    ("then", "now", "rate", "wanted"),
    [
        ({"wd": 0.01}, {"wd": 0.5}, 0.01, 0.02),
        ({"late_lr": 0.0123}, {"late_lr": 0.05}, 0.0123, 0.05),
        ({"min_lr": 0.01}, {"min_lr": 0.01}, 0.01, None),
    ],
)
def test_a_rate_set_by_hand_is_a_factor_or_a_parameter(tmp_path, then, now, rate, wanted):
    donor = Attempt(with_sgd(), {"lr": 0.1, **then})
    donor.optimizer.param_groups[0]["lr"] = rate
    clone = Attempt(with_sgd(), {"lr": 0.2, **now})
    if wanted is None:
        with pytest.raises(ValueError, match=r'multiplied by 0\.1 or took "min_lr"'):
            clone.take_over(donor, tmp_path)
    else:
        assert clone.take_over(donor, tmp_path).train(1)[0] == pytest.approx(wanted)


@pytest.mark.parametrize("lr", [0.1, 0.2])
@pytest.mark.parametrize("schedule", [SIMPLE[3], SIMPLE[8], ALONE[0]])
def test_a_scheduler_may_be_made_between_two_tracks(tmp_path, schedule, lr):
    def add_schedule(attempt):
        optim.current = attempt.context
        attempt.schedulers.append(made := schedule(attempt.optimizer, attempt.config))
        return add_parts({"schedule": made}, "cpu", [])[0]

    config = {**draw_config(random.Random(0)), "lr": 0.1}
    saved = add_schedule(donor := Attempt(with_sgd(), config))
    donor.train(3)
    saved.save(tmp_path)
    clone = Attempt(with_sgd(), config | {"lr": lr}).take_over(donor, tmp_path)
    add_schedule(clone).load(tmp_path)
    always = Attempt(with_sgd(schedule), clone.config)
    always.train(3)
    assert clone.train(4) == pytest.approx(always.train(4))


class MasterSGD(torch.optim.Optimizer):
    @torch.no_grad()
    def step(self):
        for weight in self.param_groups[0]["params"]:
            master = self.state[weight].setdefault("master", weight.float())
            weight.copy_(master.sub_(weight.grad.float(), alpha=self.param_groups[0]["lr"]))


@pytest.mark.parametrize("is_tracked", [True, False])
def test_float32_master_weights_are_not_rounded(tmp_path, is_tracked):
    def build(config, model):
        return {"optimizer": MasterSGD(model.bfloat16().parameters(), config)}

    first, second = (Attempt(build, {"lr": 1e-4}, is_tracked=is_tracked) for _ in range(2))
    first.train(3)
    second.take_over(first, tmp_path)
    masters = [each.optimizer.state[each.model.weight]["master"] for each in (first, second)]
    assert masters[1].dtype == torch.float32
    assert masters[0].equal(masters[1])


def test_sparse_momentum_resumes_exactly(tmp_path):
    def build(config, model):
        table = torch.nn.Embedding(5, 2, sparse=True)
        return {"table": table, "optimizer": torch.optim.SGD(table.parameters(), 0.1, 0.9)}

    def train(attempt):
        attempt.optimizer.zero_grad()
        attempt.objects["table"](torch.tensor([0, 3, 0])).square().sum().backward()
        attempt.optimizer.step()
        return attempt.objects["table"].weight.tolist()

    first, second = Attempt(build, {}), Attempt(build, {})
    train(first)
    train(first)
    assert train(second.take_over(first, tmp_path)) == train(first)


@pytest.mark.parametrize(("was_enabled", "scale"), [(True, 64), (False, 1024)])
def test_a_scaler_keeps_its_scale_and_takes_its_new_options(tmp_path, was_enabled, scale):
    def build(config, model):
        return {"scaler": torch.amp.GradScaler("cpu", **config), **adam({}, model)}

    donor = Attempt(build, {"init_scale": 64, "enabled": was_enabled})
    clone = Attempt(build, {"init_scale": 1024, "growth_interval": 7})
    scaler = clone.take_over(donor, tmp_path).objects["scaler"]
    assert (scaler.get_scale(), scaler.get_growth_interval()) == (scale, 7)
