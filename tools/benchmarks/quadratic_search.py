"""Times a tuner from its import to its best of 100 trivial trials, into FOLDER/seconds.

Usage: quadratic_search.py tune|optuna|ray FOLDER. Run Ray only through `isolated`.
"""

import sys
import time

TRIALS = 100


def with_tune(folder: str) -> float:
    import tune

    results = tune.run(
        lambda trial: {"loss": trial.config["x"] ** 2},
        param_space={"x": tune.uniform(-1, 1)},
        metric="loss",
        mode="min",
        num_samples=TRIALS,
        dir=f"{folder}/experiment",
    )
    return float(results.best().metrics["loss"])


def with_optuna(folder: str) -> float:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler())
    study.optimize(lambda trial: trial.suggest_float("x", -1, 1) ** 2, TRIALS)
    return float(study.best_value)


def with_ray(folder: str) -> float:
    import ray
    from ray import tune

    ray.init(include_dashboard=False)
    grid = tune.Tuner(
        lambda config: {"loss": config["x"] ** 2},
        param_space={"x": tune.uniform(-1, 1)},
        tune_config=tune.TuneConfig(
            metric="loss", mode="min", num_samples=TRIALS, reuse_actors=True
        ),
        run_config=tune.RunConfig(storage_path=folder, verbose=0),
    ).fit()
    return float(grid.get_best_result().metrics["loss"])


if __name__ == "__main__":
    search = {"tune": with_tune, "optuna": with_optuna, "ray": with_ray}[sys.argv[1]]
    start = time.perf_counter()
    if search(sys.argv[2]) > 0.1:
        sys.exit("it found no good value")
    with open(f"{sys.argv[2]}/seconds", "w") as file:
        print(time.perf_counter() - start, file=file)
