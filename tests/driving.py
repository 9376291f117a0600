"""Scripts that call `tune.run`."""

import textwrap

PRELUDE = """
import functools, os, sys, time
import tune

def run(trainable, params=None, **settings):
    defaults = {"metric": "score", "mode": "max", "dir": "experiment", "cpus": 2, "quiet": True}
    return tune.run(trainable, param_space=params, **{**defaults, **settings})
"""

# Two trials count to 10, and wait at 5 for the file "go".
COUNTING = """
class Count:
    n = 0
    def state_dict(self): return {"n": self.n}
    def load_state_dict(self, state): self.n = state["n"]

def train(trial):
    count = Count()
    trial.track(count=count)
    while trial.iteration < 10:
        while count.n == 5 and not os.path.exists("go"):
            time.sleep(0.005)
        count.n += 1
        trial.report({"score": count.n})
"""


def script(*parts):
    return PRELUDE + "\n".join(map(textwrap.dedent, parts))


def is_waiting(lab):
    return len(lab.facts("result_reported")) == 10


def expect_counted_once(lab):
    """No iteration was lost, and none was trained twice."""
    assert lab.trials("status") == ["TERMINATED"] * 2
    scores = [fact["metrics"]["score"] for fact in lab.facts("result_reported")]
    assert sorted(scores) == sorted([*range(1, 11)] * 2)
