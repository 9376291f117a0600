"""Retries back off and take their turn, and workers that cannot start cost no trial."""

import resource

import pytest


def test_a_trial_that_always_fails_lets_the_others_run_and_is_an_error_at_the_budget(lab):
    params = {"steps": 1, "fault": "cannot work", "fault_trials": [1]}
    lab.configure("walk", params, num_samples=4, max_failures=-1, time_budget_s=3)
    assert "cannot work" in lab.run(cpus=1, status=1).stderr
    assert lab.trials("status") == ["TERMINATED", "ERROR", "TERMINATED", "TERMINATED"]
    starts = [fact["elapsed_s"] for fact in lab.facts("trial_started") if fact["trial"] == 1]
    # The first two retries come at once: the free one on a new worker, and the first that counts.
    delays = [after - before for before, after in zip(starts[2:], starts[3:], strict=False)]
    assert delays
    assert all(delay >= 0.25 * 2**i for i, delay in enumerate(delays))


def test_a_search_goes_on_through_many_configs_that_fail(lab):
    params = {"steps": 1, "fault": "too large", "fault_trials": list(range(60))}
    lab.configure("walk", params, num_samples=61).run(status=1)
    assert lab.best()["trial"] == 60


@pytest.mark.parametrize(
    "fault", ["raise ValueError('half typed')", "os._exit(3)", "time.sleep(999)"]
)
def test_workers_that_stop_starting_end_the_run_with_the_queue_unspent(lab, fault):
    source = f"""
        if os.path.exists("broken"):
            {fault}
        def train(trial):
            if trial.id == 2:
                open("broken", "w").close()
            trial.report({{"score": 1}})
        """
    timeout_s = 3 if "sleep" in fault else 100
    lab.configure_source(source, num_samples=6, reuse_actors=False, iteration_timeout_s=timeout_s)
    assert "no worker has started in three tries" in lab.run(cpus=1, status=1).stderr
    assert lab.trials("status") == ["TERMINATED"] * 3 + ["PENDING"]
    (lab.folder / "broken").unlink()
    lab.run()
    assert lab.trials("status") == ["TERMINATED"] * 6


def test_a_worker_that_fails_to_start_once_costs_no_retry(lab):
    source = """
        if not os.path.exists("tried"):
            open("tried", "w").close()
            os._exit(1)
        def train(trial):
            trial.report({"score": 1})
        """
    lab.configure_source(source).run()
    assert lab.trials("status") == ["TERMINATED"]


def test_a_low_limit_on_open_files_runs_fewer_trials_at_a_time(lab):
    lab.configure("walk", {"steps": 3, "track": True}, num_samples=32)
    limit = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))  # noqa: E731
    assert "ulimit -n" in lab.run(cpus=32, preexec_fn=limit).stderr
    assert lab.trials("status") == ["TERMINATED"] * 32


@pytest.mark.parametrize("fails_at", [1, 2])
def test_an_extension_that_fails_keeps_the_results_that_it_has_not_repeated(lab, fails_at):
    source = f"""
        def train(trial):
            is_second = os.path.exists("moved")
            for epoch in range(1, 9):
                assert not (is_second and epoch == {fails_at}), "the data has moved"
                trial.report({{"score": epoch, "is_second": is_second}})
        """
    lab.configure_source(source, stop={"training_iteration": 3}).run()
    (lab.folder / "moved").touch()
    lab.resume("--set", "stop.training_iteration=6", status=1)
    assert [row["metrics"]["is_second"] for row in lab.results()] == [fails_at == 2, False, False]
    assert lab.best()["training_iteration"] == 3
    assert lab.trials("training_iteration") == [3]


def test_an_extension_that_ends_early_keeps_the_finished_results(lab):
    script = {"script": ["sh", "-c", "echo score=1; [ -e moved ] || seq -f score=%g 2 9"]}
    lab.configure(script, program=None, stop={"training_iteration": 3}).run()
    (lab.folder / "moved").touch()
    lab.resume("--set", "stop.training_iteration=6")
    assert [row["metrics"]["score"] for row in lab.results()] == [1, 2, 3]


def test_a_trial_that_has_recovered_is_no_error_at_the_budget(lab):
    source = """
        def train(trial):
            tries = len(os.listdir(trial.dir / "tries")) if (trial.dir / "tries").exists() else 0
            (trial.dir / "tries" / str(tries)).mkdir(parents=True)
            for epoch in range(1000):
                assert (tries, epoch) not in [(0, 500), (1, 2)]
                trial.report({"score": epoch})
                time.sleep(0.1 * (tries == 2))
        """
    lab.configure_source(source, max_failures=5, time_budget_s=4).run()
    assert lab.trials("end_reason") == ["time_budget"]
