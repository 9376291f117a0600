"""`cached` gives each trial what it would have made itself, and makes it no more often."""

import pytest

PRELUDE = """
import argparse, dataclasses, functools, json, random
import numpy as np
made = []
def make(value):
    made.append(1)
    return value
class Rows:
    def __init__(self, config): self.config = config
class Settings:
    size = 0
    def load(self): return make(self.size)
def from_config(config): return make(config["data"]["size"])
def from_trial(trial): return from_config(trial.config)
def from_global(): return make(ARGS.size)
def dump(config): return __import__("yaml").safe_dump(config)
ARGS = argparse.Namespace()
"""

# Each gives the size, and is made once for each size, or once for each size and rate.
MAKERS = {
    "cached(lambda: make(trial.config['data']['size']))": 2,
    "cached(lambda: make(config.get('data').get('size', 0)))": 2,
    "cached(lambda: make(size))": 2,
    "cached(lambda size=size: make(size))": 2,
    "cached(lambda: from_config(config))": 2,
    "cached(lambda: from_trial(trial))": 2,
    "cached(functools.partial(from_config, config))": 2,
    "cached(from_global)": 2,
    "cached(settings.load)": 2,
    "cached(lambda: make(copied['data']['size']))": 2,
    "cached(lambda: make(len(array)))": 2,
    "cached(lambda: make(trial.cached('inner', lambda: config['data']['size'])))": 2,
    "cached(lambda: make(3 if own.random() == random.Random(3).random() else 5))": 2,
    "cached(lambda: make(__import__('yaml').safe_load(dump(config))['data']['size']))": 4,
    "cached(lambda: make(json.loads(json.dumps(config))['data']['size']))": 4,
    "cached(lambda: make(dict(**config)['data']['size']))": 4,
    "cached(lambda: make(vars(ARGS)['size']))": 4,
    "cached(lambda: make(Rows(config))).config['data']['size']": 4,
    "cached(lambda: make(lambda: config['data']['size']))()": 4,
}


def test_a_value_is_kept_apart_for_each_config_that_its_maker_uses(lab):
    lines = "\n".join(
        f"    before = len(made); seen[{maker!r}] = "
        f"[{maker.replace('cached(', f'trial.cached({key}, ', 1)}, len(made) - before]"
        for key, maker in enumerate(MAKERS)
    )
    source = f"""{PRELUDE}
def train(trial):
    config, size, seen = trial.config, trial.config["data"]["size"], {{}}
    copied, array, settings = dict(config), np.zeros(size), Settings()
    own = random.Random(size)
    settings.size, settings.lr = ARGS.size, ARGS.lr = size, config["lr"]
{lines}
    assert type(trial.config) is type(config) is dict
    return {{"score": 0, "seen": list(seen.items())}}
"""
    params = {"data": {"size": {"grid_search": [3, 5]}}, "lr": {"grid_search": [0.1, 0.2]}}
    lab.configure_source(source, params, num_samples=2).run(cpus=1)
    trials = lab.trials()
    for maker, most in MAKERS.items():
        seen = [dict(trial["metrics"]["seen"])[maker] for trial in trials]
        assert [size for size, _ in seen] == [each["config"]["data"]["size"] for each in trials]
        assert sum(count for _, count in seen) == most, maker


CHANGES = {
    "np.ones(4)": "value *= 2",
    "(np.arange(4), 1)": "value[0][:] = value[0][::-1].copy()",
    "{'x': [np.ones((2, 4))[:, ::2]]}": "value['x'][0][1, 1] = 5",
    "argparse.Namespace(x=np.ones(4))": "value.x = value.x * 2",
    "argparse.Namespace(transform=None)": "value.transform = abs",
    "[1, 2, 3]": "value.reverse()",
    "pd.DataFrame({'x': [1.0], 'y': ['a']})": "value['x'] = value['x'] * 2",
    "pd.DataFrame({'x': [1.0, 2.0]})": "value.loc[0, 'x'] = 5",
}


def test_a_value_that_a_trial_has_changed_in_place_is_made_again_and_no_other(lab):
    lines = "\n".join(
        f"    value = trial.cached({key}, lambda: make({maker})); seen.append(repr(value))\n"
        f"    if trial.id == 1: {change}\n"
        f"    assert trial.cached({key}, lambda: make({maker})) is value"
        for key, (maker, change) in enumerate(CHANGES.items())
    )
    source = f"""{PRELUDE}
import pandas as pd
def train(trial):
    seen = []
{lines}
    return {{"score": len(made), "seen": seen}}
"""
    lab.configure_source(source, num_samples=4).run(cpus=1)
    assert lab.metric("seen") == lab.metric("seen")[:1] * 4
    assert lab.metric("score") == [len(CHANGES) * times for times in (1, 1, 2, 2)]
    assert "changed it in place" in (lab.trial_dir(2) / "output.log").read_text()


def test_generators_in_and_around_a_value_are_as_in_a_new_worker(lab):
    source = f"""{PRELUDE}
def train(trial):
    outer = np.random.default_rng(0)
    _, inner = trial.cached("k", lambda: make((outer.random(), random.Random(0))))
    return {{"score": len(made), "draws": [outer.random(), inner.random()]}}
"""
    lab.configure_source(source, num_samples=3).run(cpus=1)
    assert lab.metric("draws") == lab.metric("draws")[:1] * 3
    assert lab.metric("score") == [1] * 3


def test_what_a_maker_sets_besides_is_set_in_each_trial(lab):
    script = """
    import tune
    class CFG:
        classes = 2
    def load():
        global mean
        CFG.classes, mean = 7, 0.5
    def train(trial):
        trial.cached("data", load)
        trial.cached("more", lambda: trial.config.update(rows=3))
        return {"score": CFG.classes + mean + trial.config["rows"]}
    settings = {"metric": "score", "mode": "max", "num_samples": 3, "cpus": 1}
    tune.run(train, param_space={}, dir="experiment", **settings)
    """
    lab.python(script)
    assert lab.metric("score") == [10.5] * 3
    assert not lab.facts("attempt_failed")


def test_a_global_that_a_maker_sets_fits_the_value_that_the_trial_gets(lab):
    source = """
    def load(size):
        global rows
        rows = size
    def train(trial):
        trial.cached("data", lambda: load(trial.config["size"]))
        return {"score": rows}
    """
    lab.configure_source(source, {"size": {"grid_search": [3, 5]}}, num_samples=2).run(cpus=1)
    assert lab.metric("score") == [size["size"] for size in lab.trials("config")]


@pytest.mark.unsanitized
def test_a_value_for_each_trial_does_not_pile_up(lab):
    source = """
    import weakref
    class Value: pass
    alive = weakref.WeakSet()
    def train(trial):
        alive.add(trial.cached("own", lambda: (trial.seed, Value()))[1])
        return {"score": len(alive)}
    """
    lab.configure_source(source, num_samples=30).run(cpus=1)
    assert lab.metric("score") == [*range(1, 18), *[17] * 13]
