"""`tune::open`, and a program that passes its arguments to its workers."""

import json

from populations import UNIT, population


def test_open_gives_what_the_commands_do(lab):
    population(lab, {"luck": 1}, {"x": UNIT}, synch=True).run()
    process = lab.spawn(lab.build / "tests/embedded_results", "--open", lab.dir)
    found = json.loads(lab.finish(process).stdout)
    assert found["best"] == {"schedule": [], **lab.best()}
    top = lab.best("--top", 2, "--scope", "last")["trials"]
    assert found["top"] == [{"schedule": [], **each} for each in top]
    rows = [[row["trial"], row["training_iteration"], row["metrics"]] for row in lab.results()]
    assert found["results"] == rows


def test_open_names_a_directory_that_is_no_experiment(lab):
    process = lab.spawn(lab.build / "tests/embedded_results", "--open", "nowhere")
    assert "there is no experiment" in lab.finish(process, 2).stderr


def test_workers_get_the_programs_arguments_also_from_a_later_command(lab):
    lab.finish(lab.spawn(lab.build / "tests/embedded_results", 2.25))
    lab.dir = lab.folder / "tune_results/experiment"
    assert lab.best()["metrics"] == {"loss": 0.25}
    lab.resume("--set", "num_samples=2")
    assert lab.metric("loss") == [1.25, 0.25, 0.75] * 2
