"""Objects with a state_dict, in and out of checkpoints."""

import enum
import itertools
import json
import random
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from tune._shared.metrics import to_json_value
from tune._state.parts import add_parts
from tune._state.tracked_generator import TrackedGenerator

import tune


class Box:
    def __init__(self, state=None):
        self.state = state

    def state_dict(self):
        return self.state

    def load_state_dict(self, state):
        self.state = state


def tracked(**objects):
    return {part.name: part for part in add_parts(objects, "cpu", [])}


def save(folder, parts):
    for name, part in parts.items():
        (folder / name).mkdir(exist_ok=True)
        part.save(folder / name)


def test_every_kind_of_value_comes_back_as_it_was(tmp_path):
    state = OrderedDict(
        plain=[
            None,
            True,
            2**70,
            -0.0,
            float("inf"),
            "é\udc80",
            b"\xff",
            1j,
            range(3),
            Path("a"),
        ],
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
            torch.eye(2).to_sparse(),
        ],
    )
    save(tmp_path, tracked(box=Box(state)))
    tune.load(tmp_path, box=(box := Box()))
    assert repr(box.state) == repr(state)
    assert safetensors.torch.load_file(tmp_path / "box/state.safetensors")["box.tensors.0"].equal(
        state["tensors"][0]
    )


@pytest.mark.parametrize("value", [print, object(), np.array([None])])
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
    tune.load(tmp_path, own=resumed)
    assert draw(resumed) == draw(first)

    def draw_reseeded(seed):
        generator = make(1)
        TrackedGenerator(generator).reseed(seed)
        return float(draw(generator))

    assert draw_reseeded(5) == draw_reseeded(5)
    assert len({draw_reseeded(5), draw_reseeded(6), float(draw(make(1)))}) == 3


def test_state_goes_to_the_receivers_device(tmp_path):
    """`meta` stands in for a second device."""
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
    assert json.dumps(to_json_value(given)) == json.dumps(
        {"numpy": [0.5, 2, True, 3, "NaN", 1.0], "torch": [0.5, "-Infinity"], "1": {"ratio": 0.25}}
    )
    with pytest.raises(ValueError, match=r'"a/b" has the shape \(2,\)'):
        to_json_value({"a": {"b": torch.ones(2)}})
    with pytest.raises(TypeError, match='"a" is a set'):
        to_json_value({"a": {1}})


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


Step = namedtuple("Step", "action reward")
Phase = enum.IntEnum("Phase", "warm_up decay")


class Settings(dict):
    pass


def test_named_tuples_enums_and_default_dicts_keep_their_types(tmp_path):
    def table():
        return defaultdict(lambda: defaultdict(lambda: 7))

    state = {"step": Step(1, 0.5), "phase": Phase.decay, "counts": defaultdict(list, a=[1])}
    state |= {"size": torch.Size([2]), "bytes": bytearray(5000), "own": Settings(a=1), "q": table()}
    state["q"]["a"]["b"] = 1
    save(tmp_path, tracked(box=Box(state)))
    tune.load(tmp_path, box=(box := Box({"q": table(), "own": Settings()})))
    assert box.state == state
    assert list(map(type, box.state.values())) == list(map(type, state.values()))
    assert (box.state["q"]["a"]["new"], box.state["counts"]["new"]) == (7, [])


def test_much_plain_state_stays_out_of_the_header(tmp_path):
    state = {"booster": bytes(3_000_000), "text": "x" * 9_000_000}
    save(tmp_path, tracked(box=Box(state)))
    with (tmp_path / "box/state.safetensors").open("rb") as file:
        assert int.from_bytes(file.read(8), "little") < 1000
    assert len(safetensors.torch.load_file(tmp_path / "box/state.safetensors")) == 2
    tune.load(tmp_path, box=(box := Box()))
    assert box.state == state


def test_a_checkpoint_moves_between_a_plain_model_and_its_wrappers(tmp_path):
    def model():
        return torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2))

    def compiled(module):
        return torch.compile(module, backend="eager")

    wrappers = [lambda module: module, compiled, torch.nn.DataParallel]
    wrappers.append(lambda module: torch.nn.Sequential(compiled(module[0]), module[1]))
    for wrap_saved, wrap_loaded in itertools.permutations(wrappers, 2):
        saved, loaded = model(), model()
        saved[1].num_batches_tracked += 5
        save(tmp_path, tracked(model=wrap_saved(saved)))
        tune.load(tmp_path, model=wrap_loaded(loaded))
        assert loaded[0].weight.equal(saved[0].weight)
        assert loaded[1].num_batches_tracked == 5


def test_large_tensors_and_views_come_back_whole_and_outlive_their_file(tmp_path):
    state = [torch.randn(1500, 900).T, np.random.default_rng(0).random((2, 400_000))[:, ::-1]]
    save(tmp_path, tracked(box=Box(state)))
    tune.load(tmp_path, box=(box := Box([torch.empty(900, 1500), np.empty((2, 400_000))])))
    with (tmp_path / "box/state.safetensors").open("r+b") as file:
        file.write(bytes(12_000_000))
    assert box.state[0].equal(state[0])
    assert (box.state[1] == state[1]).all()
