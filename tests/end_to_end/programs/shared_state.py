"""Each trial reports what it finds of the process's shared state, and then changes all of it."""

import os

# For each library: its import, and then pairs of an expression and a statement that changes it.
CHANGES = {
    "python": (
        "import decimal, gc, io, logging, multiprocessing, signal, sys, tempfile, warnings",
        ("os.environ.get('FAST'), os.environ['KEPT']", "os.environ.update(FAST='1', KEPT='no')"),
        ("os.environ.get('HOME')", "del os.environ['HOME']"),
        ("len(logging.root.handlers)", "logging.basicConfig(filename=trial.dir / 'log')"),
        ("logging.getLogger('own').level", "logging.getLogger('own').setLevel(5)"),
        ("logging.root.manager.disable", "logging.disable()"),
        ("warnings.showwarning.__module__", "logging.captureWarnings(True)"),
        ("warnings.filters[0]", "warnings.simplefilter('error')"),
        ("multiprocessing.get_start_method(True)", "multiprocessing.set_start_method('spawn')"),
        ("signal.getitimer(signal.ITIMER_REAL)", "signal.alarm(1000)"),
        ("signal.getsignal(signal.SIGALRM)", "signal.signal(signal.SIGALRM, print)"),
        ("signal.getsignal(signal.SIGTERM) is print", "signal.signal(signal.SIGTERM, print)"),
        ("sys.stdout is sys.__stdout__", "sys.stdout = io.StringIO()"),
        ("os.fstat(2).st_rdev", "os.dup2(os.open(os.devnull, os.O_WRONLY), 2)"),
        ("sys.argv[1:], sys.path[0]", "sys.argv.append('--x'); sys.path.insert(0, 'x')"),
        ("sys.getrecursionlimit()", "sys.setrecursionlimit(5000)"),
        ("gc.isenabled()", "gc.disable()"),
        ("decimal.getcontext().prec", "decimal.getcontext().prec = 5"),
        ("tempfile.gettempdir()", "tempfile.tempdir = '/'"),
    ),
    "numpy": (
        "import numpy as np",
        ("np.geterr()", "np.seterr(all='raise')"),
        ("np.array([1 / 3])", "np.set_printoptions(2)"),
    ),
    "pandas": (
        "import pandas as pd",
        ("pd.Series(['a']).dtype", "pd.set_option('future.infer_string', False)"),
    ),
    "sklearn": (
        "import sklearn",
        ("sklearn.get_config()", "sklearn.set_config(assume_finite=True)"),
    ),
    "matplotlib": (
        "import matplotlib.pyplot as plt",
        ("plt.rcParams['axes.grid']", "plt.style.use('ggplot')"),
        ("plt.get_fignums()", "plt.plot([1])"),
    ),
    "loguru": (
        "from loguru import logger",
        ("logger", "logger.remove(); logger.add(trial.dir / 'loguru')"),
    ),
    "hydra": (
        "import hydra",
        (
            "hydra.core.global_hydra.GlobalHydra.instance().is_initialized()",
            "hydra.initialize_config_dir('/', version_base=None)",
        ),
    ),
    "torch": (
        "import torch, torch._dynamo; from torch import backends",
        ("torch.ones(1).dtype", "torch.set_default_dtype(torch.float64)"),
        ("torch.is_grad_enabled()", "torch.set_grad_enabled(False)"),
        ("torch.get_num_threads()", "torch.set_num_threads(3)"),
        ("torch.is_anomaly_enabled()", "torch.autograd.set_detect_anomaly(True)"),
        ("torch.get_deterministic_debug_mode()", "torch.use_deterministic_algorithms(True)"),
        ("torch.get_float32_matmul_precision()", "torch.set_float32_matmul_precision('medium')"),
        ("backends.cudnn.allow_tf32", "backends.cudnn.conv.fp32_precision = 'ieee'"),
        ("backends.cudnn.benchmark", "backends.cudnn.benchmark = True"),
        ("backends.cuda.flash_sdp_enabled()", "backends.cuda.enable_flash_sdp(False)"),
        ("torch.tensor(1e-40, dtype=torch.float32) * 1 > 0", "torch.set_flush_denormal(True)"),
        ("torch._dynamo.config.cache_size_limit", "torch._dynamo.config.cache_size_limit = 2"),
        (
            "torch._dynamo.utils.counters['stats']['unique_graphs']",
            "torch.compile(lambda x: x + 1, backend='eager')(torch.ones(1))",
        ),
        (
            "torch.nn.Identity()(1)",
            "torch.nn.modules.module.register_module_forward_hook(lambda *_: 2)",
        ),
        ("torch.ones(1).device", "torch.set_default_device('meta')"),
    ),
    "accelerate": (
        "import accelerate",
        (
            "accelerate.state.is_initialized()",
            "accelerate.Accelerator(cpu=True, mixed_precision='bf16')",
        ),
    ),
}

os.environ["KEPT"] = "yes"


def look_and_change(trial):
    variables = {"os": os, "trial": trial}
    pairs = [pair for name in trial.config["libraries"] for pair in CHANGES[name][1:]]
    for name in trial.config["libraries"]:
        exec(CHANGES[name][0], variables)

    def look(expression):
        try:
            return repr(eval(expression, variables))
        except RuntimeError:
            return "refused"

    found = {expression: look(expression) for expression, _ in pairs}
    unchanged = []
    for expression, change in pairs:
        before = look(expression)
        exec(change, variables)
        unchanged += [change] * (look(expression) == before)
    trial.report({"score": 0, "pid": os.getpid(), "found": [found], "unchanged": unchanged})
