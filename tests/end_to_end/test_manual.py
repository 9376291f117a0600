"""The manual's examples run, and its links lead somewhere."""

import json
import re
import shutil
from collections import Counter

import pytest
from harness import ROOT
from manual import PAGES, examples

pytestmark = pytest.mark.unsanitized

# These open with a copy of an example in configs/, which test_examples.py or test_trainers.py runs.
FROM_CONFIGS = ["scripts", "boosting", "lightning", "own-checkpoints", "stacking", "transformers"]

# Those that are not run here: the tutorial is in test_torch.py, FetchContent in test_install.py,
# `tune submit` in test_slurm.py, the README's Python in test_wheel.py, and the Python tutorial and
# those for a GPU in gpu/test_gpu_examples.py.
# test_objectives.py runs that of objectives.md, test_ray.py those of leaving-ray.md, and
# test_hooks.py the second of run.md.
# test_install.py builds the C++ of CONTRIBUTING.md, and the project that trainables.md shows.
# test_save.py loads weights as shipping.md does.
# The README's two commands and the GPU kit run the tests.
TESTED = {
    "CONTRIBUTING": {"sh": 1, "cpp": 2, "python": 1},
    "README": {"sh": 2, "python": 1},
    "checkpoints": {"cpp": 2, "python": 2},
    "clusters": {"sh": 1, "python": 1, "json": 1},
    "commands": {"sh": 1},
    "config": {"json": 2},
    "debugging": {"sh": 1},
    "gpus": {"sh": 2, "python": 1},
    "installing": {"sh": 1, "cmake": 1},
    "objectives": {"python": 1},
    "population": {"jsonc": 1, "python": 1},
    "protocol": {"python": 1, "json": 1},
    "python": {"python": 3, "json": 1, "sh": 1},
    "python-tutorial": {"python": 6},
    "resuming": {"sh": 1},
    "reuse": {"python": 1},
    "rl": {"json": 1, "sh": 1, "cpp": 1},
    "run": {"python": 2},
    "leaving-ray": {"sh": 1, "python": 1},
    "schedulers": {"json": 1},
    "scripts": {"json": 1, "jsonc": 1, "python": 1},
    "search": {"python": 1},
    "shipping": {"python": 3, "sh": 1, "cpp": 2},
    "testing-gpus": {"sh": 2},
    "trainables": {"sh": 1, "cpp": 1},
    "tutorial": {"cpp": 1, "cmake": 1, "json": 1, "sh": 1},
    "verifying": {"python": 1, "json": 1},
    "warnings": {"python": 1},
    "watching": {"sh": 1},
    **{page: {"python": 1, "jsonc": 1} for page in FROM_CONFIGS[1:]},
}


def members(page, language):
    return json.loads("{" + examples(page, language)[0] + "}")


def shown_output(page):
    """The page's first block that has no language."""
    blocks = re.findall(
        r"^```(\w*)\n(.*?)^```", (ROOT / f"docs/{page}.md").read_text(), re.M | re.S
    )
    return next(text for language, text in blocks if not language)


def test_no_example_is_left_out_here():
    found = {page.stem: Counter(re.findall(r"^```(\w+)", page.read_text(), re.M)) for page in PAGES}
    assert {page: counts for page, counts in found.items() if counts} == TESTED


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)# ]*)#?([^) ]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ]


@pytest.mark.parametrize("page", FROM_CONFIGS)
def test_a_page_shows_its_example_as_it_is(page):
    files = re.findall(r"^\[`(configs/\S+)`\]\S+:$", (ROOT / f"docs/{page}.md").read_text(), re.M)
    shown = examples(page, "python") + examples(page, "jsonc")
    assert [(ROOT / file).read_text() for file in files] == shown


def test_debugging_a_trial(lab):
    printed = lab.shell(f"exec 2>&1; {examples('debugging', 'sh')[0]}")
    assert shown_output("debugging").removesuffix("…\n") in printed


def test_the_first_commands(lab):
    printed = lab.shell(examples("commands", "sh")[0])
    lab.dir = lab.folder / "mine/tune_results/mine"
    assert "mine is valid" in printed
    assert "TERMINATED" in printed
    assert json.loads(printed[printed.rindex("\n{") :]) == lab.best()


def test_watching_a_run(lab):
    lab.shell(examples("watching", "sh")[0])
    assert len((lab.folder / "mine/results.csv").read_text().splitlines()) == 1 + 60
    assert (lab.folder / "mine/tune_results/mine/report.html").exists()


@pytest.mark.full
def test_resuming_a_killed_run(lab):
    lab.shell(examples("resuming", "sh")[0])
    lab.dir = lab.folder / "mine/tune_results/mine"
    assert len(lab.results()) == 300


def test_verifying_finds_the_untracked_variable(lab):
    (lab.folder / "train.py").write_text(examples("verifying", "python")[0])
    lab.config.write_text(examples("verifying", "json")[0])
    assert lab.tune("verify", lab.config, status=1).stdout == shown_output("verifying")


def test_the_warning_of_a_reversed_mode(lab):
    assert shown_output("warnings") in lab.python(examples("warnings", "python")[0]).stderr


def test_the_cpp_project_is_shown_as_init_writes_it(lab):
    (lab.folder / "build").symlink_to(lab.build)
    assert "cmake --build build" in lab.shell(examples("trainables", "sh")[0])
    assert (lab.folder / "mine/train.cpp").read_text() == examples("trainables", "cpp")[0]


def test_the_first_agent(lab):
    (lab.folder / "build").symlink_to(lab.build)
    (lab.folder / "cartpole.json").write_text(examples("rl", "json")[0])
    lab.shell(examples("rl", "sh")[0])
    assert json.loads((lab.folder / "agent/config.json").read_text())["lr"] == 0.003
    assert (lab.folder / "agent/policy.onnx").exists()


@pytest.mark.full
def test_a_quarter_of_a_simulated_gpu(lab):
    if not (lab.build / "tests/simulated_cuda/libsimulated_cuda.so").exists():
        pytest.skip("the simulated GPU is not built")
    lab.environment |= {"SIMULATED_CUDA_CONTEXTS": str(lab.folder), "CUDA_VISIBLE_DEVICES": None}
    command = lab.python_command(examples("gpus", "python")[0])
    lab.finish(lab.spawn(ROOT / "tests/simulated_cuda/run", "--build", lab.build, *command))
    (lab.dir,) = (lab.folder / "tune_results").iterdir()
    assert lab.trials("training_iteration") == [10] * 8
    assert all(fact["gpus"] for fact in lab.facts("trial_started"))


def test_starting_a_project(lab):
    assert "Best: loss" in lab.shell(examples("installing", "sh")[0])


@pytest.mark.parametrize(
    ("page", "check"),
    [
        ("checkpoints", "winner.weight.square().item() == results.best().metrics['loss'] < 1e-6"),
        ("population", "results.best().metrics['loss'] < 90"),
        ("reuse", "results.best().config == {'rows': 20, 'lr': 0.1}"),
        ("shipping", "__import__('os').path.exists('model/checkpoint/state.json')"),
        ("run", "len(results.trials) == 20"),
        (
            "search",
            "abs(results.best().config['x'] - 2) < 0.7 > results.trials[0].config['x'] == 0",
        ),
    ],
)
def test_the_example_that_opens_a_page(lab, page, check):
    lab.python(f"{examples(page, 'python')[0]}assert {check}")


def test_the_commands_that_ship_a_winner(lab):
    source = examples("shipping", "python")[0].partition("print(")[0]
    lab.python(source.replace("num_samples=20", 'num_samples=20, name="mine"'))
    lab.shell(examples("shipping", "sh")[0])
    assert json.loads((lab.folder / "model/config.json").read_text())["data"] == "all"
    assert (lab.folder / "compared.html").exists()


def test_the_first_config(lab):
    lab.config.write_text(examples("config", "json")[0])
    lab.run()
    assert max(lab.trials("training_iteration")) == 27


def test_the_conditional_space(lab):
    lab.configure(
        "walk", {**json.loads(examples("config", "json")[1]), "steps": 1}, num_samples=9
    ).run()
    assert {len(config["optimizer"]) for config in lab.trials("config")} == {1, 2}


def test_the_script(lab):
    (lab.folder / "train.sh").write_text('#!/bin/sh\necho "loss: $2"\n')
    (lab.folder / "train.sh").chmod(0o755)
    lab.config.write_text(
        json.dumps(
            {**members("scripts", "json"), "param_space": {"lr": 0.5, "model": {"width": 1}}}
        )
    )
    lab.run()
    assert lab.metric("loss") == [0.5]


def test_the_shortest_worker(lab):
    (lab.folder / "worker.py").write_text(examples("protocol", "python")[0])
    lab.config.write_text(examples("protocol", "json")[0])
    lab.run(cpus=1)
    assert lab.metric("loss") == pytest.approx([0.81, 0.25])


def test_the_scheduler(lab):
    lab.config.write_text(examples("schedulers", "json")[0])
    lab.run()
    lengths = lab.trials("training_iteration")
    assert (max(lengths), sum(lengths)) == (27, 135)
    assert len(lengths) > 15


def test_the_population(lab):
    lab.configure("walk", {"track": True}, **members("population", "jsonc")).run()
    assert lab.facts("trial_exploited")


def test_the_python_function_and_class(new_lab):
    function, outline, _ = examples("python", "python")
    surroundings = (
        "import torch, tune\n"
        "def load_data(): return torch.ones(4)\n"
        "def Net(width): return torch.nn.Linear(4, width)\n"
        "def train_one_epoch(model, optimizer, data): return model(data).sum()\n"
    )
    lab = new_lab().configure(None, {"lr": 0.1, "width": 2}, None, metric="loss")
    (lab.folder / "train.py").write_text(surroundings + function)
    lab.run("--set", f"trainable={json.dumps(members('python', 'json')['trainable'])}")
    assert lab.trials("training_iteration") == [100]

    lab = new_lab().configure({"python": "forest.py:Forest"}, {}, None, metric="accuracy")
    (lab.folder / "forest.py").write_text("import tune\n" + outline)
    lab.run("--set", "stop.training_iteration=2")
    assert lab.best()["checkpoint"]


def test_the_python_callbacks(lab):
    (lab.folder / "train.py").write_text("import json\n" + examples("python", "python")[2])
    lab.configure({"python": "train.py:train"}, {"lr": 0.5}, None, metric="loss")
    lab.run("--set", "stop.training_iteration=2")
    lab.resume("--set", "stop.training_iteration=3")
    assert lab.metric("loss") == [0.125]
    assert len(lab.facts("result_reported")) == 3


@pytest.mark.full
def test_the_group(lab):
    (lab.folder / "ddp.py").write_text(examples("clusters", "python")[0])
    lab.environment["GLOO_SOCKET_IFNAME"] = "lo"
    lab.config.write_text(examples("clusters", "json")[0])
    lab.run()
    assert lab.best()["metrics"]["loss"] < 0.5


@pytest.mark.full
def test_the_commands_that_run_in_the_checkout(lab):
    for name in ("build", "configs"):
        (lab.folder / name).symlink_to(ROOT / name)
    lab.shell("tune run configs/quickstart.json")
    assert re.search(r"Best: accuracy 0\.(89|9)", lab.shell(examples("README", "sh")[1]))
    assert "Best: loss" in lab.shell(examples("python", "sh")[0])


FRAGMENTS = """
#include <fstream>
#include <torch/torch.h>
#include "tune/engine.hpp"
#include "tune/rl.hpp"
#include "tune/torch.hpp"

struct Maze : tune::rl::Environment { explicit Maze(const tune::Config&) {} MAZE };

void train(tune::Trial& trial) {
  torch::nn::Sequential net(torch::nn::Linear(1, 1)), target_net(torch::nn::Linear(1, 1));
  torch::optim::Adam adam(net->parameters());
  torch::Tensor log_alpha = torch::zeros(1);
  int n = 0, steps = 0;
  TRACK
  const auto more = trial.track("more", STATE);
  net->forward(torch::ones(1)).sum().backward();
  adam.step();
  trial.report({{"score", 1}});
}

void use(tune::rl::Environment* environment) {
  POLICY
  RESULTS
}

int main(int argc, char** argv) {
  if (argc == 1) return tune::serve(argc, argv, {{"train", train}});
  SERVE
}
"""
MAZE = """
  tune::rl::ActionSpace actions() const override { return tune::rl::Discrete{2}; }
  std::vector<float> observe() const override { return {0}; }
  void reset(tune::rl::Generator&) override {}
  tune::rl::Step step(std::span<const double>, std::mt19937_64&) override { return {1, true}; }
  tune::Json save() const override { return {}; }
  void load(const tune::Json&) override {}
"""


@pytest.mark.full
def test_the_cpp_fragments(new_lab):
    import safetensors.torch

    lab = new_lab()
    track, state = examples("checkpoints", "cpp")
    parts = {"MAZE": MAZE, "TRACK": track, "STATE": state, "SERVE": examples("rl", "cpp")[0]}
    parts["POLICY"], parts["RESULTS"] = examples("shipping", "cpp")
    (lab.folder / "train.cpp").write_text(
        re.sub("|".join(parts), lambda found: parts[found[0]], FRAGMENTS)
    )
    (lab.folder / "CMakeLists.txt").write_text(
        examples("tutorial", "cmake")[0].replace("tune::torch", "tune::rl tune::engine")
    )
    lab.shell(
        'cmake -B build -G Ninja -DCMAKE_PREFIX_PATH="$1" --toolchain "$2"; ninja -C build',
        lab.build,
        ROOT / "cmake/toolchain.cmake",
    )
    lab.configure({"command": ["build/train"]}, {}, None).run()
    exec(
        examples("checkpoints", "python")[1],
        {"safetensors": safetensors, "checkpoint": lab.best()["checkpoint"]},
    )

    shutil.rmtree(lab.dir)
    maze = {"command": ["build/train", "rl"], "name": "ppo"}
    lab.configure(maze, {"env": "Maze"}, None, metric="env_runners/episode_return_mean")
    lab.run("--set", "stop.training_iteration=1")
    assert lab.best()["metrics"]["env_runners"]["episode_return_mean"] == 1


@pytest.mark.full
def test_the_framework_that_a_contributor_adds_pauses_without_a_trace(lab):
    source = """
from sklearn.linear_model import SGDRegressor
import tune

def train(trial):
    data = [[0], [1], [2]], [0, 1, 2]
    fit(trial, SGDRegressor(eta0=trial.config["lr"], random_state=0), data, data, epochs=4)

def curves(**scheduler):
    space = {"lr": tune.grid_search([0.01, 0.02])}
    results = tune.run(train, param_space=space, metric="score", mode="max", cpus=1, **scheduler)
    return results.dataframe().query("trial == 1")["score"].tolist()

paused = curves(scheduler={"type": "asha", "promotion": True, "max_t": 4, "reduction_factor": 2})
assert paused == curves() and len(set(paused)) == 4
"""
    lab.python(examples("CONTRIBUTING", "python")[0] + source)
