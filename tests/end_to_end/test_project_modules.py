"""Under `tune.run`, a project of several files gives what it gives when it is called directly."""

import textwrap

import pytest
from driving import script


def write_modules(lab, modules):
    for name, source in modules.items():
        file = lab.folder / f"{name}.py"
        file.parent.mkdir(exist_ok=True)
        file.write_text(textwrap.dedent(source))


HELPERS = {
    "config": """
        import dataclasses, threading
        @dataclasses.dataclass
        class Config:
            lr: float = 0
        class Constants:
            EPOCHS = 1
        cfg, SCALE, lock, UNSET = Config(), 1, threading.Lock(), object()
    """,
    "data": """
        import random
        rows = random.sample(range(100), 100)
        train_rows, valid_rows, calls = rows[:50], rows[50:], []
        def leaked(trained_on): return len(set(trained_on) & set(valid_rows))
    """,
    "engine": """
        import config
        from config import UNSET, Constants, cfg, lock
        def fit(given=cfg, marker=UNSET):
            import data
            data.calls.append(1)
            with lock:
                assert marker is config.UNSET and given is cfg and data.calls == [1]
                return cfg.lr * config.SCALE * Constants.EPOCHS
    """,
}


def test_the_projects_modules_have_the_scripts_values(lab):
    write_modules(lab, HELPERS)
    source = """
    import random
    random.seed(42)
    import config, engine
    from config import cfg
    from data import leaked, train_rows
    config.SCALE, config.Constants.EPOCHS = 10, 3
    def train(trial):
        cfg.lr += trial.config["lr"]
        return {"score": engine.fit(), "leaked": leaked(train_rows)}
    run(train, {"lr": tune.grid_search([1, 2, 3])}, cpus=1)
    """
    assert lab.python(script(source)).stderr == lab.python(script(source)).stderr == ""
    assert lab.metric("score") == [30, 60, 90]
    assert lab.metric("leaked") == [0, 0, 0]


CONFIG = "import types; cfg = types.SimpleNamespace(x=100); SCALE = 1"
FIT = "from config import cfg\ndef fit(): return 10 * cfg.x"
# The modules, what the script does first, and a trainable's body that leaves 10 * x in `score`.
PROJECTS = {
    "a module that only the trainable imports": (
        {"config": CONFIG, "model": FIT},
        "from config import cfg",
        "cfg.x = x; import importlib; score = importlib.import_module('model').fit()",
    ),
    "a relative import in a namespace package": (
        {
            "pkg/config": CONFIG,
            "pkg/model": "def fit(x):\n from .config import SCALE\n return SCALE * x",
        },
        "import pkg.config, pkg.model; pkg.config.SCALE = 10",
        "score = pkg.model.fit(x)",
    ),
    "a config in a closure": (
        {"config": CONFIG + "\nfit = (lambda held: lambda: 10 * held.x)(cfg)"},
        "from config import cfg, fit",
        "cfg.x = x; score = fit()",
    ),
    "a config in something that cannot be pickled": (
        {"config": CONFIG + "\nrun = types.SimpleNamespace(cfg=cfg, rows=(row for row in []))"},
        "import config",
        "config.cfg.x = x; score = 10 * config.run.cfg.x",
    ),
    "a config that the script replaces": (
        {"config": "cfg = None\ndef fit(): return cfg['scale'] * cfg['x']"},
        "import config; cfg = config.cfg = {'scale': 10}",
        "cfg['x'] = x; score = config.fit()",
    ),
    "cached settings": (
        {"config": "import functools as f\nget = f.cache(lambda: {})\nfit = lambda: get()['x']"},
        "import config; settings = config.get()",
        "settings['x'] = 10 * x; score = config.fit()",
    ),
    "a default factory, and a default that is data": (
        {
            "config": """
                import dataclasses, random
                ROWS = tuple(random.sample(range(100), 20))
                @dataclasses.dataclass
                class Config:
                    frozen: list = dataclasses.field(default_factory=list)
                def differs(rows, own=ROWS): return rows != own or Config().frozen != []
            """
        },
        "from config import ROWS, differs",
        "score = 10 * x + differs(ROWS)",
    ),
    "a registry that an import fills": (
        {"registry": "MODELS = {}", "mlp": "import registry; registry.MODELS['mlp'] = lambda: 10"},
        "from registry import MODELS",
        "import mlp; score = MODELS['mlp']() * x",
    ),
    "a set-up that runs once in each process": (
        {
            "db": """
                import sqlite3
                _is_open, _connection = False, None
                def ask(query):
                    global _is_open, _connection
                    if not _is_open:
                        _is_open, _connection = True, sqlite3.connect(":memory:")
                    return _connection.execute(query).fetchone()[0]
            """
        },
        "import db; db.ask('select 1')",
        "score = db.ask(f'select 10 * {x}')",
    ),
    "a function that the script puts into a class": (
        {"config": "class Config:\n def loss(x): return 0\ndef tenfold(x): return 10 * x"},
        "import config; config.Config.loss = config.tenfold",
        "score = config.Config.loss(x)",
    ),
    "weights and a running best": (
        {
            "model": """
                import numpy as np
                weights, best = np.zeros(3), 0
                def fit(x):
                    global best
                    weights[:] += 10 * x
                    best += weights[0]
                    return best
            """
        },
        "import model",
        "score = model.fit(x)",
    ),
}


@pytest.mark.parametrize("name", PROJECTS)
def test_a_project(lab, name):
    modules, start, body = PROJECTS[name]
    write_modules(lab, modules)
    train = f"def train(trial):\n x = trial.config['x']; {body}\n return {{'score': score}}"
    lab.python(script(start, train, "run(train, {'x': tune.grid_search([1, 2, 3])}, cpus=1)"))
    assert lab.metric("score") == [10, 20, 30]
