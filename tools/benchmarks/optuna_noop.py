"""The no-op under Optuna with its journal, in some processes. It prints the trials a second.

Usage: optuna_noop.py FOLDER WORKERS TRIALS
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor

import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage


def open_study(folder: str) -> optuna.Study:
    storage = JournalStorage(JournalFileBackend(f"{folder}/journal"))
    sampler = optuna.samplers.RandomSampler()
    return optuna.create_study(
        study_name="noop", storage=storage, sampler=sampler, load_if_exists=True
    )


def work(folder: str, trials: int) -> tuple[float, float]:
    study = open_study(folder)
    start = time.perf_counter()
    study.optimize(lambda trial: trial.suggest_float("x", 0, 1), trials)
    return start, time.perf_counter()


def main(folder: str, workers: int, trials: int) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    open_study(folder)
    with ProcessPoolExecutor(workers) as pool:
        starts, ends = zip(*pool.map(work, [folder] * workers, [trials // workers] * workers))
    print(trials / (max(ends) - min(starts)))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
