"""Python trainables, through the real command. test_protocol.py has what they share with C++."""

import os
import signal
import sys
import textwrap

import pytest
from harness import wait_for


def program(lab, source, params=None, file="train.py", **settings):
    (lab.folder / file).parent.mkdir(exist_ok=True)
    (lab.folder / file).write_text(textwrap.dedent(source))
    return lab.configure({"python": f"{file}:train"}, params, None, **settings)


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        ("", "tarin.py:train", "trainable.python: there is no file"),
        ("", "train.py", 'as in "train.py:train"'),
        (
            "def trian(trial): pass",
            "train.py:train",
            'no function or class "train". It has "trian".',
        ),
        ("\nimport no_such_module", "train.py:train", 'train.py", line 2, in <module>'),
        ("def train(:", "train.py:train", "SyntaxError"),
        ("import sys; sys.exit(2)", "train.py:train", "SystemExit: 2"),
        ("class train: pass", "train.py:train", "has no step()"),
        ("", "no.such:train", "No module named 'no'"),
    ],
)
def test_a_trainable_that_cannot_be_loaded_is_one_error_and_nothing_is_written(
    lab, source, target, message
):
    program(lab, source, num_samples=50)
    error = lab.run("--set", f"trainable.python={target}", status=2).stderr
    assert message in error
    assert error.count("tune: ") == 1
    assert "importlib" not in error
    assert not lab.dir.exists()


def test_a_run_of_nothing_but_failures_names_the_last_without_its_traceback(lab):
    program(lab, "def train(trial): trial.config['lr']", num_samples=500)
    assert "in a row. The last was: KeyError: 'lr'\n" in lab.run(status=1).stderr


def test_the_interpreter_is_the_one_on_path_unless_one_is_named_and_may_change(lab):
    program(
        lab, "import sys\ndef train(trial): trial.report({'score': 1, 'python': sys.executable})"
    )
    assert (
        'trainable.interpreter: "pyhton" is not on PATH'
        in lab.run("--set", "trainable.interpreter=pyhton", status=2).stderr
    )
    lab.run()
    (lab.folder / "mine").symlink_to(sys.executable)
    lab.resume("--set", "trainable.interpreter=./mine", "--set", "num_samples=2")
    assert lab.metric("python") == [
        os.path.join(os.path.dirname(sys.executable), "python3"),
        str(lab.folder / "mine"),
    ]


@pytest.mark.parametrize("file", ["src/train.py", "src/tune.py", "src/my model.v2.py"])
def test_a_file_finds_its_neighbours_and_is_not_main(lab, file):
    source = """
        import sys
        import neighbour, tune
        def train(trial: tune.Trial):
            trial.report({"score": neighbour.x, "arguments": sys.argv[1:]})
        if __name__ == "__main__": raise SystemExit(1)
    """
    program(lab, source, file=file)
    (lab.folder / "src/neighbour.py").write_text("x = 5")
    lab.run()
    assert lab.trials("metrics") == [{"score": 5, "arguments": []}]


@pytest.mark.parametrize(
    ("fault", "cause", "detail"),
    [
        ("it broke", "RuntimeError: it broke", "in maybe_fault"),
        ("sys_exit", "SystemExit: 3", "in walk"),
        ("segv", "signal 11", "in maybe_fault"),
    ],
)
def test_a_failure_leaves_its_traceback_and_last_words(lab, fault, cause, detail):
    assert (
        cause in lab.configure_python("walk", {"fault": fault, "fault_at": 2}).run(status=1).stderr
    )
    report = (lab.trial_dir(0) / "error.txt").read_text()
    assert detail in report
    assert "last words" in report


def test_each_trial_has_its_whole_log_on_a_reused_worker(lab):
    lab.configure_python("look_around", num_samples=6).run()
    assert len(set(lab.metric("pid"))) <= 2
    for trial in range(6):
        assert (
            lab.tune("logs", lab.dir, trial).stdout
            == f"out {trial}\nerr {trial}\nno newline {trial}"
        )


@pytest.mark.parametrize("where", ["at the top", "in the function", "in cached"])
def test_numpy_and_torch_are_seeded_wherever_they_are_imported(new_lab, where):
    source = f"""
        def load():
            import numpy, torch
            return numpy.random.rand(), torch.rand(())
        def draw():
            import random, numpy, torch
            return [random.random(), numpy.random.rand(), torch.rand(())]
        if {where == "at the top"}: load()
        def train(trial):
            if {where == "in cached"}: trial.cached(0, load)
            draws = draw()
            import random, numpy, torch
            random.seed(trial.seed), numpy.random.seed(trial.seed), torch.manual_seed(trial.seed)
            trial.report({{"score": 0, "draws": draws, "seeded": draw()}})
    """
    lab = program(new_lab(), source, num_samples=2)
    lab.run(cpus=1)
    assert lab.metric("draws") == lab.metric("seeded")


def test_a_trainable_may_use_processes_of_its_own(lab):
    source = """
        import multiprocessing
        def square(x): return x * x
        def train(trial):
            with multiprocessing.get_context(trial.config["method"]).Pool(2) as pool:
                while True:
                    trial.report({"score": sum(pool.map(square, range(4)))})
    """
    program(
        lab,
        source,
        {"method": {"grid_search": ["fork", "spawn", "forkserver"]}},
        stop={"training_iteration": 2},
    ).run(cpus=1)
    assert lab.metric("score") == [14] * 3


def test_a_child_that_is_told_to_end_as_it_is_forked_does_end(lab):
    source = """
        import os, signal, time
        def train(trial):
            for _ in range(50):
                if (child := os.fork()) == 0:
                    time.sleep(5)
                    os._exit(0)
                os.kill(child, signal.SIGTERM)
                assert os.waitpid(child, 0)[1] == signal.SIGTERM
            return {"score": len(signal.pthread_sigmask(signal.SIG_BLOCK, []))}
    """
    program(lab, source).run(cpus=1)
    assert lab.metric("score") == [0]


def test_a_generator_is_refused_not_taken_for_a_trial_without_results(lab):
    program(lab, "def train(trial): yield {'score': 1}")
    assert "Make it a plain function" in lab.run(status=1).stderr


def test_a_worker_that_leaks_is_replaced_but_not_for_what_it_caches(lab):
    source = """
        import os
        hoard = []
        def train(trial):
            trial.cached(trial.id, lambda: b"x" * (10 << 20))
            hoard.append(b"x" * (trial.config["mb"] << 20))
            trial.report({"score": 0, "pid": os.getpid()})
    """
    program(lab, source, {"mb": {"grid_search": [0, 0, 0, 0, 0, 300, 0]}}).run(cpus=1)
    pids = lab.metric("pid")
    assert len(set(pids[:6])) == 1
    assert pids[6] != pids[5]


def test_term_to_every_process_saves_the_trial(lab):
    params = {"track": True, "step_s": 0.05}
    process = lab.configure_python(
        "walk", params, checkpoint={"frequency": 0, "keep_best": 0}
    ).start()
    os.kill(wait_for(lambda: lab.facts("result_reported"))[0]["metrics"]["pid"], signal.SIGTERM)
    process.terminate()
    lab.finish(process, 130)
    assert lab.trials("checkpoint")[0]


@pytest.mark.parametrize(
    ("source", "hint"),
    [
        ("def train(config): config['lr']", "use trial.config"),
        ("def train(config): config.get('lr')", "use trial.config"),
        ("def train(trial): tune.report({})", "use trial.report(metrics)"),
        ("class train(tune.Trainable):\n def step(self): self.config", "Use self.trial.config"),
        (
            "class train:\n step = lambda self: {'score': 1}\n"
            " save_checkpoint = load_checkpoint = lambda self, folder: {}",
            "returned a dict, which would be lost",
        ),
    ],
)
def test_a_habit_from_ray_gets_a_hint(lab, source, hint):
    assert hint in program(lab, f"import tune\n{source}").run(status=1).stderr


def test_a_returned_dict_is_the_result_of_a_function_that_reports_none(lab):
    program(lab, "def train(trial): return {'score': 10**400}")
    lab.run("--set", f'trainable.interpreter=["{sys.executable}", "-I"]')
    assert lab.metric("score") == ["Infinity"]


def test_neither_training_on_in_a_handler_nor_a_thread_left_running_holds_up_the_end(lab):
    source = """
        import threading, time
        def loop(trial):
            while trial.iteration < 100:
                trial.report({"score": 1})
        def train(trial):
            threading.Thread(target=time.sleep, args=[1000]).start()
            try:
                loop(trial)
            except BaseException:
                if trial.id == 0:
                    loop(trial)
                raise
    """
    program(lab, source, num_samples=2, stop={"training_iteration": 2}, shutdown_grace_s=1000).run()
    assert lab.trials("training_iteration") == [2, 2]


def test_verify_catches_a_loop_that_starts_over(lab):
    source = """
        def train(trial):
            trial.track(print, print)
            for epoch in range(4):
                trial.report({"score": trial.iteration})
    """
    assert (
        "goes on past its end" in lab.tune("verify", program(lab, source).config, status=1).stdout
    )
