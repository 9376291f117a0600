"""A Python worker's later trials find what its first did, and no trial can fail another."""

import pytest
from harness import expect_clean_worker


def test_the_interpreter_and_five_more_libraries_are_put_back(lab):
    expect_clean_worker(
        lab, "numpy", "pandas", "sklearn", "matplotlib", "loguru", "hydra", "python"
    )


def test_each_trial_logs_to_its_own_file_and_to_the_imports_handler(lab):
    source = """
    import logging
    logging.getLogger("own").addHandler(logging.FileHandler("all.log"))
    def train(trial):
        logging.basicConfig(filename=trial.dir / "own.log", format="%(message)s")
        logging.getLogger("own").error(trial.id)
        return {"score": 0}
    """
    lab.configure_source(source, num_samples=3).run(cpus=1)
    assert [(lab.trial_dir(n) / "own.log").read_text() for n in range(3)] == ["0\n", "1\n", "2\n"]
    assert (lab.folder / "all.log").read_text() == "0\n1\n2\n"


LATE = """
import os, random, subprocess
os.environ["BY_IMPORT"] = "1"
subprocess.run(["true"])
DRAWN = random.random()
"""


def test_what_a_late_import_or_cached_sets_up_stays(lab):
    (lab.folder / "late.py").write_text(LATE)
    source = """
    def train(trial):
        found = os.environ.get("BY_TRIAL")
        os.environ["BY_TRIAL"] = "1"
        import late
        trial.cached("set-up", lambda: os.environ.update(BY_CACHED="1"))
        return {"score": 0, "found": [found, os.environ["BY_IMPORT"], os.environ["BY_CACHED"]]}
    """
    lab.configure_source(source, num_samples=3).run(cpus=1)
    assert lab.metric("found") == [[None, "1", "1"]] * 3
    assert not lab.facts("attempt_failed")


def test_a_late_import_draws_the_same_in_each_worker_and_leaves_the_trial_its_draws(new_lab):
    source = """
    import random
    def train(trial):
        import late
        return {"score": random.random(), "drawn": late.DRAWN}
    """
    labs = [new_lab(), new_lab()]
    for lab, reuses in zip(labs, (True, False)):
        (lab.folder / "late.py").write_text(LATE)
        lab.configure_source(source, num_samples=2, seed=1, reuse_actors=reuses).run(cpus=1)
    assert labs[0].outcome() == labs[1].outcome()


def test_a_variable_that_an_import_reads_takes_effect_in_each_trial(lab):
    (lab.folder / "backend.py").write_text("import os\nNAME = os.environ.get('BACKEND', 'none')")
    source = """
    def train(trial):
        if (name := trial.config["backends"][trial.id]) != "none":
            os.environ["BACKEND"] = name
        import backend
        return {"score": 0, "used": backend.NAME, "pid": os.getpid()}
    """
    backends = ["none", "a", "a", "b"]
    lab.configure_source(source, {"backends": backends}, num_samples=4).run(cpus=1)
    assert lab.metric("used") == backends
    assert len(set(lab.metric("pid"))) == 3


@pytest.mark.parametrize(
    ("change", "workers"),
    [
        ("sys.stdout.close()", 4),
        ("multiprocessing.Process(target=time.sleep, args=[100], daemon=True).start()", 2),
    ],
)
def test_a_worker_that_cannot_be_put_back_is_replaced(lab, change, workers):
    source = f"""
    import multiprocessing
    def train(trial):
        print("a line")
        {change}
        return {{"score": 0, "pid": os.getpid()}}
    """
    lab.configure_source(source, num_samples=4).run(cpus=1)
    assert len(set(lab.metric("pid"))) == workers
    assert not lab.facts("attempt_failed")
    assert "this worker is replaced" in (lab.trial_dir(1) / "output.log").read_text()


def test_a_kept_object_keeps_its_settings_until_it_is_given_up(lab):
    source = """
    class train:
        def setup(self, config):
            self.found, os.environ["MODE"] = os.environ.get("MODE"), "set"
        def reset_config(self, config):
            return self.trial.id != 2
        def step(self):
            return {"score": 0, "done": True, "modes": [self.found, os.environ.get("MODE")]}
    """
    lab.configure_source(source, num_samples=4).run(cpus=1)
    assert lab.metric("modes") == [[None, "set"]] * 4


def test_a_stop_inside_a_task_group_is_no_error(lab):
    source = """
    import asyncio
    def train(trial):
        async def main():
            async with asyncio.TaskGroup():
                while True:
                    trial.report({"score": 0})
        asyncio.run(main())
    """
    lab.configure_source(source, num_samples=2, stop={"training_iteration": 2}).run(cpus=1)
    assert lab.trials("error_after_limit") == [None] * 2


POISONING = """
LOG = open(os.devnull, "w")
def train(trial):
    print(file=LOG)
    if trial.id in trial.config["poisoners"]:
        LOG.close()
    assert trial.id not in range(*trial.config["bad"]), f"trial {trial.id} is bad"
    return {"score": 0}
"""


def test_a_failure_on_a_used_worker_is_retried_free_on_a_new_one_and_named_once(lab):
    lab.configure_source(POISONING, {"poisoners": [0, 5], "bad": [0]}, num_samples=10)
    said = lab.run(cpus=1).stderr
    assert lab.trials("status") == ["TERMINATED"] * 10
    assert [(fact["trial"], fact["sequel"]) for fact in lab.facts("attempt_failed")] == [
        (1, "retry_fresh"),
        (6, "retry_fresh"),
    ]
    assert said.count("leaks between trials") == 1
    assert "closed file" in lab.status()["warnings"][0]


def test_retries_that_only_confirm_an_error_stop_but_another_error_still_gets_one(lab):
    lab.configure_source(POISONING, {"poisoners": [25], "bad": [1, 21]}, num_samples=30)
    lab.run(cpus=1, status=1)
    retried = [each["trial"] for each in lab.facts("attempt_failed") if each["sequel"] != "give_up"]
    assert retried == [1, 2, 3, 26]
    assert lab.trials("status").count("ERROR") == 20
