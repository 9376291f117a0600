"""As proposal_time.cpp, under Optuna. Usage: optuna_proposal.py SAMPLER TRIALS"""

import statistics
import sys
import time

import optuna

from tools.benchmarks.optuna_search import make_sampler


def bowl(trial: optuna.Trial) -> float:
    return float(sum((trial.suggest_float(f"x{axis}", 0, 1) - 0.3) ** 2 for axis in range(5)))


def main(sampler: str, trials: int) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.optimize(bowl, trials)
    study.sampler = make_sampler(sampler, 0, 1)
    times = []
    for _ in range(11):
        start = time.perf_counter()
        trial = study.ask()
        loss = bowl(trial)
        times.append(1000 * (time.perf_counter() - start))
        study.tell(trial, loss)
    print(statistics.median(times))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
