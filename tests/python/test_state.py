"""Objects with a state_dict, in and out of checkpoints."""

import json
import random
from collections import Counter, OrderedDict, deque
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from torch.optim import lr_scheduler as lrs
from tune._metrics import plain
from tune._state import Part
from tune._tracked_generator import TrackedGenerator

import tune


class Box:
    def __init__(self, state=None):
        self.state = state

    def state_dict(self):
        return self.state

    def load_state_dict(self, state):
        self.state = state


def tracked(is_resuming=True, **objects):
    return {name: Part(name, target, is_resuming) for name, target in objects.items()}


def save(folder, parts):
    for name, part in parts.items():
        (folder / name).mkdir(exist_ok=True)
        part.save(folder / name)


def test_every_kind_of_value_comes_back_as_it_was(tmp_path):
    state = OrderedDict(
        plain=[None, True, 2**70, -0.0, float("inf"), "é\udc80", b"\xff", 1j, range(3), Path("a")],
        nested={1: (2, [3]), (4, 5): {6}, "1": frozenset([7]), "tensor": {"tensor": "x"}},
        kept=[Counter({3: 2}), deque([1], 5), torch.float16, torch.device("cpu")],
        arrays=[
            np.arange(6).reshape(2, 3).T,
            np.float32(1.5),
            np.float64(2),
            np.array(True),
            np.zeros((0, 2)),
        ],
        tensors=[
            torch.arange(6.0).reshape(2, 3).T.bfloat16(),
            torch.tensor(3),
            torch.zeros(0, 2),
            torch.tensor([1j]).conj(),
        ],
    )
    save(tmp_path, tracked(box=Box(state)))
    tune.load(tmp_path, box=(box := Box()))
    assert repr(box.state) == repr(state)
    assert safetensors.torch.load_file(tmp_path / "box/state.safetensors")["box.tensors.0"].equal(
        state["tensors"][0]
    )


@pytest.mark.parametrize("value", [print, object(), np.array([None]), torch.eye(2).to_sparse()])
def test_what_would_need_pickle_is_refused_by_its_path(tmp_path, value):
    with pytest.raises(TypeError, match=r'"box.a.0" is a .* save and load callbacks'):
        save(tmp_path, tracked(box=Box({"a": [value]})))


@pytest.mark.parametrize("state", [{"eval": ["1"]}, {"dtype": "load"}])
def test_a_file_cannot_name_anything_to_call(tmp_path, state):
    description = json.dumps({"format": 1, "name": "box", "state": state})
    safetensors.torch.save_file({}, tmp_path / "state.safetensors", {"tune_python": description})
    with pytest.raises(ValueError, match=r"does not know|no dtype"):
        tune.load(tmp_path, box=Box())


def test_what_does_not_fit_is_named(tmp_path):
    model = torch.nn.Linear(2, 2)
    save(tmp_path, tracked(model=model, optimizer=torch.optim.Adam(model.parameters())))
    for objects, message in [
        ({"net": model}, 'no state named "net"'),
        ({"model": torch.nn.Linear(2, 3)}, "size mismatch"),
        ({"optimizer": torch.optim.SGD(model.parameters())}, "Adam in the checkpoint, but SGD"),
    ]:
        with pytest.raises(ValueError, match=message):
            tune.load(tmp_path, **objects)
    file = tmp_path / "model/state.safetensors"
    file.write_bytes(file.read_bytes()[:-1])
    with pytest.raises(ValueError, match="is damaged"):
        tune.load(tmp_path, model=model)


@pytest.mark.parametrize(
    ("make", "draw"),
    [
        (random.Random, lambda generator: generator.gauss(0, 1)),
        (np.random.default_rng, lambda generator: generator.normal()),
        (np.random.RandomState, lambda generator: generator.normal()),
        (
            lambda seed: torch.Generator().manual_seed(seed),
            lambda generator: torch.rand((), generator=generator),
        ),
    ],
)
def test_a_generator_is_restored_or_gets_a_new_stream_that_depends_on_the_seed(
    tmp_path, make, draw
):
    first, resumed = make(1), make(2)
    draw(first)
    save(tmp_path, tracked(own=first))
    Part("own", resumed, is_resuming=True).load(tmp_path / "own")
    assert draw(resumed) == draw(first)

    def draw_reseeded(seed):
        generator = make(1)
        TrackedGenerator(generator).reseed(seed)
        return float(draw(generator))

    assert draw_reseeded(5) == draw_reseeded(5)
    assert len({draw_reseeded(5), draw_reseeded(6), float(draw(make(1)))}) == 3


class Learner:
    def __init__(
        self, lr, schedule=None, kind=torch.optim.Adam, device="cpu", is_resuming=False, **options
    ):
        self.model = torch.nn.Linear(2, 1, device=device)
        groups = [{"params": [self.model.weight]}, {"params": [self.model.bias], "lr": lr / 2}]
        self.optimizer = kind(groups, lr, **options)
        self.schedule = schedule and schedule(self.optimizer)
        self.parts = tracked(
            is_resuming,
            **({"schedule": self.schedule} if schedule else {}),
            model=self.model,
            optimizer=self.optimizer,
        )

    def rates(self, steps):
        rates = []
        for _ in range(steps):
            rates += [float(group["lr"]) for group in self.optimizer.param_groups]
            for parameter in self.model.parameters():
                parameter.grad = torch.ones_like(parameter)
            self.optimizer.step()
            if self.schedule:
                self.schedule.step(*[1.0] * isinstance(self.schedule, lrs.ReduceLROnPlateau))
                rates += map(float, self.schedule.get_last_lr())
        return rates

    def take_over(self, donor, folder):
        save(folder, donor.parts)
        for name, part in self.parts.items():
            part.load(folder / name)
        for part in self.parts.values():
            part.settle()
        return self


class Table(lrs.LRScheduler):
    def __init__(self, optimizer):
        self.factors, self.scale = np.linspace(1, 0.1, 20), torch.tensor(0.5)
        super().__init__(optimizer)

    def get_lr(self):
        return [lr * self.factors[self.last_epoch] * self.scale.item() for lr in self.base_lrs]


def peaks(optimizer):
    return [group["lr"] for group in optimizer.param_groups]


SCHEDULES = {
    "none": None,
    "step": lambda o: lrs.StepLR(o, 2, 0.5),
    "milestones": lambda o: lrs.MultiStepLR(o, [2, 6], 0.5),
    "warm-up from 0": lambda o: lrs.LambdaLR(o, lambda step: step / 10),
    "cosine": lambda o: lrs.CosineAnnealingLR(o, 20),
    "cosine with a floor": lambda o: lrs.CosineAnnealingLR(o, 6, 0.01),
    "cosine, early": lambda o: lrs.SequentialLR(
        o, [lrs.LinearLR(o, 0.1, total_iters=2), lrs.CosineAnnealingLR(o, 10, 0.01)], [2]
    ),
    "cyclic from a floor": lambda o: lrs.CyclicLR(o, 1e-4, peaks(o), 3),
    "a table": Table,
    "restarts": lambda o: lrs.CosineAnnealingWarmRestarts(o, 3),
    "one cycle": lambda o: lrs.OneCycleLR(o, peaks(o), 20),
    "cyclic": lambda o: lrs.CyclicLR(o, peaks(o), [3 * lr for lr in peaks(o)], 3),
    "plateau": lambda o: lrs.ReduceLROnPlateau(o, factor=0.5, patience=1),
    "sequential": lambda o: lrs.SequentialLR(
        o, [lrs.LinearLR(o, 0.1, total_iters=6), lrs.CosineAnnealingLR(o, 10)], [6]
    ),
    "chained": lambda o: lrs.ChainedScheduler(
        [lrs.ConstantLR(o, 0.5, 6), lrs.ExponentialLR(o, 0.9)]
    ),
}


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_a_clone_goes_on_as_if_it_had_always_had_its_rate(tmp_path, schedule):
    donor, always = Learner(0.1, SCHEDULES[schedule]), Learner(0.03, SCHEDULES[schedule])
    donor.rates(4)
    always.rates(4)
    same = Learner(0.1, SCHEDULES[schedule], is_resuming=True).take_over(donor, tmp_path)
    clone = Learner(0.03, SCHEDULES[schedule]).take_over(donor, tmp_path)
    assert same.rates(8) == donor.rates(8)
    assert same.model.weight.equal(donor.model.weight)
    assert clone.rates(8) == pytest.approx(always.rates(8), rel=1e-9)


def test_other_options_take_their_new_values_with_the_moments_that_they_need(tmp_path):
    donor = Learner(0.1, lambda o: lrs.ExponentialLR(o, 0.5), betas=(0.9, 0.99))
    donor.rates(2)
    clone = Learner(
        0.1, lambda o: lrs.ExponentialLR(o, 0.1), betas=(0.5, 0.99), amsgrad=True
    ).take_over(donor, tmp_path)
    assert clone.rates(2)[::4] == pytest.approx([0.025, 0.0025])
    assert clone.optimizer.param_groups[0]["betas"] == (0.5, 0.99)


def test_a_rate_that_only_a_lambda_knows_is_in_use_at_once(tmp_path):
    def learner(rate):
        return Learner(1, lambda o: lrs.LambdaLR(o, lambda step: rate / (step + 1)))

    donor = learner(0.1)
    donor.rates(3)
    assert learner(0.004).take_over(donor, tmp_path).rates(1)[0] == 0.001


def test_a_rate_that_is_a_tensor_stays_one(tmp_path):
    donor = Learner(torch.tensor(0.5), lambda o: lrs.ExponentialLR(o, 0.5), fused=True)
    donor.rates(2)
    clone = Learner(torch.tensor(1.0), lambda o: lrs.ExponentialLR(o, 0.5), fused=True).take_over(
        donor, tmp_path
    )
    assert torch.is_tensor(clone.optimizer.param_groups[0]["lr"])
    assert clone.rates(2)[::4] == [0.25, 0.125]


@pytest.mark.filterwarnings("ignore:.*meta parameter")
@pytest.mark.parametrize(
    ("options", "step_device"),
    [({}, "cpu"), ({"fused": True}, "meta"), ({"capturable": True}, "meta")],
)
def test_state_goes_to_the_receivers_device(tmp_path, options, step_device):
    """`meta` stands in for a second device."""
    donor = Learner(0.1)
    donor.rates(1)
    clone = Learner(0.1, device="meta", **options).take_over(donor, tmp_path)
    devices = {
        key: value.device.type for key, value in clone.optimizer.state[clone.model.weight].items()
    }
    assert devices == {"exp_avg": "meta", "exp_avg_sq": "meta", "step": step_device}

    save(tmp_path, tracked(box=Box({"a": [torch.ones(1)], "b": torch.ones(1)})))
    tune.load(tmp_path, box=(box := Box({"a": [torch.ones(1, device="meta")]})))
    assert (box.state["a"][0].device.type, box.state["b"].device.type) == ("meta", "cpu")


def test_metrics_take_numpy_and_torch_scalars():
    given = {
        "numpy": [
            np.float32(0.5),
            np.int64(2),
            np.bool_(True),
            np.array([3]),
            np.float64("nan"),
            np.longdouble(1),
        ],
        "torch": (
            torch.tensor(0.5, requires_grad=True),
            torch.tensor([[-float("inf")]]).bfloat16(),
        ),
        1: {"ratio": Fraction(1, 4)},
    }
    assert json.dumps(plain(given)) == json.dumps(
        {"numpy": [0.5, 2, True, 3, "NaN", 1.0], "torch": [0.5, "-Infinity"], "1": {"ratio": 0.25}}
    )
    with pytest.raises(ValueError, match=r'"a/b" has the shape \(2,\)'):
        plain({"a": {"b": torch.ones(2)}})
    with pytest.raises(TypeError, match='"a" is a set'):
        plain({"a": {1}})


def test_a_fused_optimizer_resumes_exactly_with_channels_last(tmp_path):
    def make():
        torch.manual_seed(0)
        net = torch.nn.Conv2d(3, 4, 3).to(memory_format=torch.channels_last)
        return net, torch.optim.Adam(net.parameters(), 0.1, fused=True)

    def step(net, adam):
        adam.zero_grad()
        net(torch.arange(75.0).reshape(1, 3, 5, 5).sin()).square().sum().backward()
        adam.step()

    first, second = make(), make()
    parts = [tracked(net=net, adam=adam) for net, adam in (first, second)]
    step(*first)
    save(tmp_path, parts[0])
    for name, part in parts[1].items():
        part.load(tmp_path / name)
    step(*first)
    step(*second)
    assert torch.equal(first[0].weight, second[0].weight)


def test_a_tensor_that_only_wraps_others_is_refused_by_name(tmp_path):
    class Wrapper(torch.Tensor):
        @classmethod
        def __torch_dispatch__(cls, *arguments):
            raise NotImplementedError

    shard = torch.Tensor._make_wrapper_subclass(Wrapper, (3,))
    with pytest.raises(TypeError, match=r"shard.*callbacks"):
        save(tmp_path, tracked(box=Box({"shard": shard})))


def test_every_tensor_is_aligned_whatever_the_types_before_it(tmp_path):
    kinds = [torch.bool, torch.float16, torch.float64, torch.uint8, torch.float32]
    save(tmp_path, tracked(box=Box([torch.ones(3, dtype=kind) for kind in kinds])))
    data = (tmp_path / "box/state.safetensors").read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    table = json.loads(data[8:start])
    for index, kind in enumerate(kinds):
        assert (start + table[f"box.{index}"]["data_offsets"][0]) % kind.itemsize == 0


def test_tied_weights_are_stored_once_and_stay_tied(tmp_path):
    def language_model():
        return torch.nn.Sequential(torch.nn.Embedding(50, 8), torch.nn.Linear(8, 50))

    tied, apart, box = language_model(), language_model(), Box()
    tied[1].weight = tied[0].weight
    weight = tied[0].weight.detach()
    save(tmp_path, tracked(model=tied, box=Box([weight, weight.T, weight])))
    stored = safetensors.torch.load_file(tmp_path / "model/state.safetensors")
    assert stored.keys() == {"model.0.weight", "model.1.bias"}
    tune.load(tmp_path, model=apart, box=box)
    assert apart[0].weight.equal(weight)
    assert apart[1].weight.equal(weight)
    assert box.state[0] is box.state[2]
    assert box.state[1].equal(weight.T)
