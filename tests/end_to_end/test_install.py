"""tune from a user's own project: `tune init`, an installation, FetchContent and the package."""

import json
import shutil

import pytest
from harness import ROOT
from manual import examples, write_tutorial

ENV = ROOT / "build/env"
SYSTEM_COMPILER = "/usr/bin/g++"
pytestmark = pytest.mark.unsanitized


@pytest.fixture
def with_system_compiler(lab):
    if not shutil.which(SYSTEM_COMPILER):
        pytest.skip("the system has no g++")
    lab.environment |= {"CXX": SYSTEM_COMPILER, "CMAKE_GENERATOR": "Ninja"}


def follow_init(lab, language):
    told = lab.tune("init", "my project", "--language", language).stdout
    lab.shell(told.partition("To run it:")[2])
    lab.dir = lab.folder / "my project/tune_results/my_project"
    best = lab.best()
    assert best["metrics"]["loss"] < 0.02
    # On a slow disk, saving soon costs too much for every new best to be saved.
    assert best["checkpoint"] or best["best_with_checkpoint"]["metrics"]["loss"] < 0.02


def test_init_writes_a_python_project_that_runs_and_overwrites_nothing(lab):
    follow_init(lab, "python")
    lab.tune("verify", "my project/config.json")
    (lab.folder / "my project/config.json").unlink()
    assert "exists, so nothing was written" in lab.tune("init", "my project", status=2).stderr
    assert not (lab.folder / "my project/config.json").exists()


@pytest.mark.usefixtures("with_system_compiler")
def test_an_installation_serves_a_cpp_project_with_the_system_compiler(lab):
    prefix = lab.folder / "prefix"
    lab.shell('cmake --install "$1" --prefix "$2"', ROOT / "build/cmake/release", prefix)
    lab.build = prefix
    follow_init(lab, "cpp")
    lab.tune("report", lab.dir)
    assert str(ROOT / "tune") not in (lab.folder / "my project/build/build.ninja").read_text()


def torch_project(lab, acquisition, more=""):
    write_tutorial(lab.folder)
    (lab.folder / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.22)\nproject(mine CXX)\n{acquisition}\n"
        f"add_executable(train train.cpp)\ntarget_link_libraries(train PRIVATE tune::torch)\n{more}"
    )
    lab.config = lab.folder / "sine.json"


def expect_it_to_learn(lab):
    lab.run()
    assert lab.best()["metrics"]["loss"] < 0.01


@pytest.mark.full
@pytest.mark.usefixtures("with_system_compiler")
def test_fetch_content_builds_with_the_system_compiler_and_no_boost(lab, repository):
    (snippet,) = examples("installing", "cmake")
    torch_project(lab, snippet.replace("${TUNE_URL}", f"file://{repository}"))
    options = [f"-DCMAKE_PREFIX_PATH={ENV}", "-DCMAKE_DISABLE_FIND_PACKAGE_Boost=ON"]
    lab.shell('cmake -B build "$@"; cmake --build build -j2', *options)
    expect_it_to_learn(lab)


@pytest.mark.full
@pytest.mark.usefixtures("with_system_compiler")
def test_the_package_works_when_its_source_has_gone(lab, repository):
    prefix, channel = lab.folder / "prefix", lab.folder / "channel"
    lab.shell('source/tools/package "$1"; rm -r source "$1/bld"', channel)
    lab.shell(
        '"$1" "$2" "$3::tune" zlib',
        ROOT / "tools/environment/install",
        prefix,
        f"file://{channel}",
    )
    lab.build = prefix
    assert str(ROOT) not in lab.shell('ldd "$1"/bin/tune "$1"/libexec/tune/*', prefix)

    follow_init(lab, "python")
    lab.dir = lab.folder / "fashion"
    lab.config.write_text(
        json.dumps({"trainable": "fashion_mlp", "metric": "accuracy", "mode": "max"})
    )
    lab.run("--set", "stop.training_iteration=1")
    assert lab.best()["metrics"]["accuracy"] > 0.7

    embedded = ROOT / "tests/end_to_end/programs/embedded.cpp"
    engine = (
        f"add_executable(embedded {embedded})\ntarget_link_libraries(embedded PRIVATE tune::engine)"
    )
    torch_project(lab, "find_package(tune REQUIRED COMPONENTS torch engine)", engine)
    lab.shell('cmake -B build "-DCMAKE_PREFIX_PATH=$1"; cmake --build build -j2', prefix)
    lab.dir = lab.folder / "sine"
    expect_it_to_learn(lab)


CONTRIBUTORS_MAIN = """
#include "tune/engine.hpp"

int main(int, char** argv) {
  tune::Registry registry;
  registry.schedulers.add("threshold", tune::make_threshold);
  registry.searchers.add("repeat_best", tune::make_repeat_best);
  tune::RunOptions options;
  options.dir = argv[2];
  tune::run(tune::Spec::from_file(argv[1]), registry, options);
}
"""


@pytest.mark.full
@pytest.mark.usefixtures("with_system_compiler")
def test_the_scheduler_and_the_searcher_that_a_contributor_adds(lab):
    (lab.folder / "main.cpp").write_text(
        "".join(examples("CONTRIBUTING", "cpp")) + CONTRIBUTORS_MAIN
    )
    (lab.folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(mine CXX)\n"
        "find_package(tune REQUIRED COMPONENTS engine)\n"
        "add_executable(mine main.cpp)\ntarget_link_libraries(mine PRIVATE tune::engine)\n"
    )
    lab.configure(
        "walk",
        {"x": {"uniform": [0, 1]}},
        search="repeat_best",
        scheduler={"type": "threshold", "bound": 1e9},
        num_samples=4,
        max_concurrent_trials=1,
    )
    commands = """cmake --install "$1" --prefix prefix
    cmake -B build "-DCMAKE_PREFIX_PATH=$PWD/prefix;$2"; cmake --build build
    build/mine config.json experiment"""
    lab.shell(commands, ROOT / "build/cmake/release", ENV)
    assert lab.trials("end_reason") == ["scheduler"] * 4
    configs = lab.trials("config")
    assert configs[0] == configs[1] != configs[2]
