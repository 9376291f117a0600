"""The benchmarks. docs/performance.md has their methods and figures."""

import argparse

from tools.benchmarks import gpu, overhead, perturb, population, resume, rl_learning, rl_speed

BENCHMARKS = {
    "overhead": overhead,
    "resume": resume,
    "perturb": perturb,
    "population": population,
    "rl-learning": rl_learning,
    "rl-speed": rl_speed,
    "gpu": gpu,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    commands = parser.add_subparsers(dest="benchmark", required=True)
    for name, module in BENCHMARKS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.add_argument("--runs", type=int, default=3, help="repeats of each measurement")
    arguments = parser.parse_args()
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    BENCHMARKS[arguments.benchmark].run(arguments.runs)


if __name__ == "__main__":
    main()
