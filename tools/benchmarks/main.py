"""The benchmarks. docs/performance.md has their methods and figures."""

import argparse

from tools.benchmarks import (
    batch,
    cluster,
    confirm,
    driver,
    fashion,
    gpu,
    gpu_batch,
    launches,
    overhead,
    perturb,
    population,
    proposals,
    ray_examples,
    resume,
    rl_learning,
    rl_speed,
    scale,
    search,
    tradeoffs,
)

BENCHMARKS = {
    "overhead": overhead,
    "python": driver,
    "scale": scale,
    "fashion": fashion,
    "ray-examples": ray_examples,
    "batch": batch,
    "resume": resume,
    "perturb": perturb,
    "population": population,
    "rl-learning": rl_learning,
    "rl-speed": rl_speed,
    "search": search,
    "tradeoffs": tradeoffs,
    "confirm": confirm,
    "proposals": proposals,
    "cluster": cluster,
    "gpu": gpu,
    "gpu-batch": gpu_batch,
    "launches": launches,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    commands = parser.add_subparsers(dest="benchmark", required=True)
    for name, module in BENCHMARKS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.add_argument("--runs", type=int, default=3, help="repeats of each measurement")
        if hasattr(module, "add_options"):
            module.add_options(command)
    options = vars(parser.parse_args())
    if options["runs"] < 1:
        parser.error("--runs must be at least 1")
    BENCHMARKS[options.pop("benchmark")].run(**options)


if __name__ == "__main__":
    main()
