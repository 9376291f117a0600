"""Which of Ray's names there are, and what to use in place of the others."""

from __future__ import annotations


def _from(home: str, names: str) -> dict[str, str]:
    """`home` is a module of this package. A name is `Name`, or `Name=ours`."""
    pairs = (each.partition("=") for each in names.split())
    return {name: f"{home}:{own}" for name, _, own in pairs}


_CONFIGS = _from("_configs", "CheckpointConfig FailureConfig RunConfig SyncConfig=Ignored")
_CHECKPOINT = _from("_checkpoint", "Checkpoint")
_SESSION = _from("_session", "get_checkpoint get_context report")
_RESULT = _from("_results", "Result")
_SCALING = _from("_configs", "ScalingConfig")
_REPORTERS = _from("_configs", "CLIReporter=Ignored JupyterNotebookReporter=Ignored")
_DOMAINS = _from(
    "_space",
    "choice grid_search lograndint loguniform qlograndint qloguniform qrandint qrandn quniform "
    "randint randn sample_from uniform",
)
_ASHA = _from("_schedulers", "AsyncHyperBandScheduler ASHAScheduler=AsyncHyperBandScheduler")
_BOHB = _from("_schedulers", "HyperBandForBOHB")
_HYPERBAND = _from("_schedulers", "HyperBandScheduler")
_MEDIAN = _from("_schedulers", "MedianStoppingRule")
_PBT = _from("_schedulers", "PopulationBasedTraining")
_BASIC = _from("_searchers", "BasicVariantGenerator")
_LIMITER = _from("_searchers", "ConcurrencyLimiter")

#: For each of Ray's modules, its names, and where each is as "module:name".
MODULES: dict[str, dict[str, str]] = {
    "ray": _from(
        "_core",
        "ObjectRef __version__=VERSION available_resources=cluster_resources cluster_resources get "
        "get_gpu_ids init is_initialized put shutdown",
    ),
    "ray.air": {**_CONFIGS, **_RESULT, **_SCALING},
    "ray.air.config": {**_CONFIGS, **_SCALING},
    "ray.air.session": _SESSION,
    "ray.cloudpickle": _from("_utilities", "dump dumps load loads"),
    "ray.exceptions": _from("_errors", "RayTaskError"),
    "ray.train": {
        **_CONFIGS,
        **_CHECKPOINT,
        **_SESSION,
        **_RESULT,
        **_SCALING,
        **_from("_errors", "TrainingFailedError"),
    },
    "ray.train.lightgbm": _from("_lightgbm", "RayTrainReportCallback=TuneReportCheckpointCallback"),
    "ray.train.lightning": _from(
        "_lightning",
        "RayDDPStrategy RayLightningEnvironment RayTrainReportCallback prepare_trainer",
    ),
    "ray.train.torch": _from(
        "_torch",
        "TorchConfig TorchTrainer get_device get_devices prepare_data_loader prepare_model",
    ),
    "ray.train.xgboost": _from("_xgboost", "RayTrainReportCallback=TuneReportCheckpointCallback"),
    "ray.tune": {
        **_CONFIGS,
        **_CHECKPOINT,
        **_SESSION,
        **_RESULT,
        **_REPORTERS,
        **_DOMAINS,
        **_from("_analysis", "ExperimentAnalysis"),
        **_from("_callbacks", "Callback"),
        **_from("_configs", "PlacementGroupFactory TuneConfig"),
        **_from("_errors", "TuneError"),
        **_from("_results", "ResultGrid"),
        **_from("_stoppers", "Stopper"),
        **_from("_trainable", "Trainable"),
        **_from("_tuner", "Tuner run"),
        **_from("_wrapping", "register_trainable with_parameters with_resources"),
    },
    "ray.tune.analysis": _from("_analysis", "ExperimentAnalysis"),
    "ray.tune.callback": _from("_callbacks", "Callback"),
    "ray.tune.error": _from("_errors", "TuneError"),
    "ray.tune.experiment": _from("_trial", "Trial"),
    "ray.tune.experiment.trial": _from("_trial", "Trial"),
    "ray.tune.integration": {},
    "ray.tune.integration.lightgbm": _from("_lightgbm", "TuneReportCheckpointCallback"),
    "ray.tune.integration.pytorch_lightning": _from(
        "_lightning", "TuneReportCallback TuneReportCheckpointCallback"
    ),
    "ray.tune.integration.xgboost": _from("_xgboost", "TuneReportCheckpointCallback"),
    "ray.tune.logger": {
        # Each trial has its TensorBoard file in any case.
        **_from("_callbacks", "LoggerCallback TBXLoggerCallback=LoggerCallback"),
        **_from("_utilities", "pretty_print"),
    },
    "ray.tune.progress_reporter": _REPORTERS,
    "ray.tune.registry": _from("_wrapping", "register_trainable"),
    "ray.tune.result": _from("_utilities", "DONE TIME_TOTAL_S TRAINING_ITERATION"),
    "ray.tune.result_grid": _from("_results", "ResultGrid"),
    "ray.tune.schedulers": {
        **_ASHA,
        **_BOHB,
        **_HYPERBAND,
        **_MEDIAN,
        **_PBT,
        **_from("_schedulers", "FIFOScheduler"),
    },
    "ray.tune.schedulers.async_hyperband": _ASHA,
    "ray.tune.schedulers.hb_bohb": _BOHB,
    "ray.tune.schedulers.hyperband": _HYPERBAND,
    "ray.tune.schedulers.median_stopping_rule": _MEDIAN,
    "ray.tune.schedulers.pb2": _from("_schedulers", "PB2"),
    "ray.tune.schedulers.pbt": _PBT,
    "ray.tune.search": {**_BASIC, **_LIMITER},
    "ray.tune.search.ax": _from("_searchers", "AxSearch"),
    "ray.tune.search.basic_variant": _BASIC,
    "ray.tune.search.bayesopt": _from("_searchers", "BayesOptSearch"),
    "ray.tune.search.bohb": _from("_searchers", "TuneBOHB"),
    "ray.tune.search.concurrency_limiter": _LIMITER,
    "ray.tune.search.hebo": _from("_searchers", "HEBOSearch"),
    "ray.tune.search.hyperopt": _from("_searchers", "HyperOptSearch"),
    "ray.tune.search.nevergrad": _from("_searchers", "NevergradSearch"),
    "ray.tune.search.optuna": _from("_searchers", "OptunaSearch"),
    "ray.tune.search.sample": {**_DOMAINS, **_from("_space", "Domain")},
    "ray.tune.stopper": _from(
        "_stoppers",
        "CombinedStopper ExperimentPlateauStopper FunctionStopper MaximumIterationStopper "
        "NoopStopper=Stopper Stopper TimeoutStopper TrialPlateauStopper",
    ),
    "ray.tune.trainable": _from("_trainable", "Trainable"),
    "ray.tune.tune_config": _from("_configs", "TuneConfig"),
    "ray.tune.tuner": _from("_tuner", "Tuner"),
    "ray.tune.utils": _from("_utilities", "flatten_dict"),
}

_OWN_ALGORITHM = "Use one of tune's, or write yours in C++: see docs/schedulers.md."
_TRACKER = "Call that library inside the trainable, or in a LoggerCallback of your own."
# The longest start of a name counts.
_ADVICE = {
    "ray.": "Ray Core is out of scope: only init, shutdown, put and get are there.",
    "ray.air.": "Use the name of that in ray.tune or ray.train.",
    "ray.air.integrations": _TRACKER,
    "ray.data": "Ray Data is out of scope. Load the data in the trainable, or use with_parameters.",
    "ray.rllib": "RLlib is out of scope. tune has its own PPO, DDPG and SAC: see docs/rl.md.",
    "ray.serve": "Ray Serve is out of scope.",
    "ray.train.": "Of Ray Train there is TorchTrainer. See docs/leaving-ray.md.",
    "ray.train.huggingface": "Call ray.train.report from a TrainerCallback.",
    "ray.tune.": "docs/leaving-ray.md lists what there is.",
    "ray.tune.examples": "They are read from Ray's own package: pip install --no-deps ray",
    "ray.tune.integration": "Call tune.report from a callback of that framework.",
    "ray.tune.integration.ray_train": "Give the TorchTrainer itself to the Tuner.",
    "ray.tune.logger": "Use `tune export` and TensorBoard, or a LoggerCallback of your own.",
    "ray.tune.register_env": "RLlib is out of scope. See docs/rl.md for your own environment.",
    "ray.tune.run_experiments": "Use a Tuner for each.",
    "ray.tune.schedulers.": _OWN_ALGORITHM,
    "ray.tune.schedulers.PB2": "Import it from ray.tune.schedulers.pb2.",
    "ray.tune.schedulers.PopulationBasedTrainingReplay": "Use the command `tune replay DIR TRIAL`.",
    "ray.tune.search.": _OWN_ALGORITHM,
    "ray.tune.search.Repeater": "Use the command `tune confirm DIR` after the search.",
    "ray.tune.utils.validate_save_restore": "Use the command `tune verify DIR`.",
    "ray.tune.utils.wait_for_gpu": "Leave it out: a trial starts only when its GPU is free.",
}


def advice_for(name: str) -> str:
    start = max((each for each in _ADVICE if name.startswith(each)), key=len)
    return f"tune.ray has no {name}. {_ADVICE[start]}"
