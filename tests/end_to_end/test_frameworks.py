"""Reuse and restore under PyTorch, Lightning, Hugging Face, Accelerate, W&B and MLflow."""

import pytest
from harness import expect_clean_worker

# The engine's part in these is no different under a sanitizer, and they take long.
pytestmark = pytest.mark.unsanitized


@pytest.fixture(autouse=True)
def offline(lab):
    lab.environment |= {
        "HF_HUB_OFFLINE": "1",
        "WANDB_MODE": "offline",
        "WANDB_ERROR_REPORTING": "false",
        **{f"WANDB_{name}DIR": str(lab.folder) for name in ("", "CONFIG_", "CACHE_", "DATA_")},
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_ALLOW_FILE_STORE": "true",
        "MLFLOW_TRACKING_URI": (lab.folder / "mlruns").as_uri(),
    }


def test_torch_and_accelerate_are_put_back(lab):
    expect_clean_worker(lab, "accelerate", "torch")


@pytest.mark.parametrize(
    ("framework", "factors"),
    [
        # With the user's own glue. test_trainers.py has these two with tune's.
        pytest.param("lightning", [1, 0.5, 0.25, 0.125], marks=pytest.mark.full),
        pytest.param("hugging_face", [1, 0.75, 0.5, 0.25], marks=pytest.mark.full),
        ("accelerate", [1, 0.5, 0.25, 0.125]),
    ],
)
def test_a_clone_trains_at_its_mutated_rate_on_the_same_worker(lab, framework, factors):
    mutations = {"lr": {"uniform": [0.01, 1]}}
    pbt = {"type": "pbt", "synch": True, "perturbation_interval": 2}
    lab.configure_python(
        f"with_{framework}",
        {"lr": 0.1},
        "framework_worker.py",
        num_samples=2,
        scheduler={**pbt, "hyperparam_mutations": mutations},
        stop={"training_iteration": 4},
    ).run(cpus=1)
    rows = lab.results()
    assert rows[-1]["config"]["lr"] != 0.1
    used = [row["metrics"]["moved"] / row["config"]["lr"] for row in rows]
    assert used == pytest.approx(factors * 2, rel=1e-4)
    assert len({(row["metrics"]["pid"], row["metrics"].get("children", 0)) for row in rows}) == 1
    assert lab.status()["warnings"] == []


def test_a_lightning_fit_that_starts_over_is_warned_of(lab):
    promotion = {"type": "asha", "promotion": True, "grace_period": 3, "reduction_factor": 8}
    params = {"lr": 0.1, "starts_over": True}
    settings = {"num_samples": 2, "scheduler": {**promotion, "max_t": 20}}
    lab.configure_python("with_lightning", params, "framework_worker.py", **settings).run(cpus=1)
    assert ["trainer.fit counts" in each for each in lab.status()["warnings"]] == [True]


def test_each_trial_has_its_own_runs_which_fail_only_if_it_does(lab):
    source = """
    import contextlib, mlflow, wandb
    from wandb.sdk.wandb_run import Run
    finish = Run._finish
    def note_and_finish(run, exit_code=None, *more, **named):
        print(run.config["id"], run.group, exit_code or 0, file=open("wandb_ends", "a"))
        finish(run, exit_code, *more, **named)
    Run._finish = note_and_finish

    def train(trial):
        os.environ["WANDB_RUN_GROUP"] = f"group{trial.id}"
        quiet = {f"x_disable_{each}": True for each in ("stats", "meta", "machine_info")}
        runs = [wandb.init(config={"id": trial.id}, settings=wandb.Settings(**quiet))]
        runs.append(mlflow.start_run(run_name=str(trial.id)))
        with contextlib.ExitStack() as stack:
            for run in runs * (trial.id % 2):
                stack.enter_context(run)
            while True:
                trial.report({"score": 1 / (trial.id < 2), "pid": os.getpid()})
    """
    lab.configure_source(source, num_samples=3, stop={"training_iteration": 1}).run(
        cpus=1, status=1
    )
    assert len(set(lab.metric("pid")[:2])) == 1
    ends = (lab.folder / "wandb_ends").read_text().splitlines()
    assert ends == ["0 group0 0", "1 group1 0", "2 group2 1", "2 group2 1"]
    statuses = lab.python(
        "import mlflow\n"
        "runs = mlflow.MlflowClient().search_runs(['0'])\n"
        "print(*sorted(run.info.run_name + run.info.status for run in runs))"
    )
    assert statuses.stdout.split() == ["0FINISHED", "1FINISHED", "2FAILED", "2FAILED"]


def test_saving_and_loading_take_little_more_memory(lab):
    source = """
    import threading, torch
    def extra(act):
        def held():
            return int(open("/proc/self/status").read().partition("RssAnon:")[2].split()[0]) >> 10
        before, peak, done = held(), 0, threading.Event()
        def watch():
            nonlocal peak
            while not done.wait(0.001):
                peak = max(peak, held() - before)
        threading.Thread(target=watch).start()
        act()
        done.set()
        return peak
    def train(trial):
        model = torch.nn.Conv2d(1024, 1024, 4).to(memory_format=torch.channels_last)
        loading = extra(lambda: trial.track(model=model))
        trial.report({"score": extra(lambda: trial.report({"score": loading}))})
        assert trial.start_reason == "resumed"
    """
    lab.configure_source(source, checkpoint={"frequency": 1}, max_failures=1).run()
    assert len(scores := [row["metrics"]["score"] for row in lab.results()]) == 4
    assert max(scores) < 64 / 4


def test_verify_names_persistent_workers(lab):
    source = """
    import random, torch
    def train(trial):
        options = {"shuffle": True, "num_workers": 1, "persistent_workers": True}
        loader = torch.utils.data.DataLoader(range(99), **options)
        trial.track(own=random.Random())
        while True:
            trial.report({"score": next(iter(loader))})
    """
    assert (
        "persistent_workers"
        in lab.tune("verify", lab.configure_source(source).config, status=1).stdout
    )
