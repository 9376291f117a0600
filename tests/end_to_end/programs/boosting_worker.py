"""Each way to train with XGBoost and LightGBM. It returns the best score by the library."""

import pickle

import joblib
import lightgbm
import numpy
import sklearn.base
import tune.lightgbm
import tune.xgboost
import xgboost

x = numpy.random.default_rng(0).normal(size=(400, 4))
y = x[:, 0] + numpy.random.default_rng(1).normal(size=400)
training, validation = (x[:300], y[:300]), (x[300:], y[300:])


def xgboost_train(trial, rate):
    sets = [(xgboost.DMatrix(*validation), "valid")]
    callbacks = [tune.xgboost.callback(trial)]
    return xgboost.train(
        {"eta": rate},
        xgboost.DMatrix(*training),
        99,
        evals=sets,
        early_stopping_rounds=3,
        callbacks=callbacks,
    ).best_score


def xgboost_class(trial, rate):
    model = xgboost.XGBRegressor(
        learning_rate=rate, early_stopping_rounds=3, callbacks=[tune.xgboost.callback(trial)]
    )
    model = sklearn.base.clone(model).fit(*training, eval_set=[validation])
    return pickle.loads(pickle.dumps(model)).best_score


def xgboost_cv(trial, rate):
    table = xgboost.cv(
        {"eta": rate},
        xgboost.DMatrix(x, y),
        99,
        early_stopping_rounds=3,
        callbacks=[tune.xgboost.callback(trial)],
    )
    return min(table["test-rmse-mean"])


def lightgbm_callbacks(trial):
    return [lightgbm.early_stopping(3), tune.lightgbm.callback(trial)]


def lightgbm_train(trial, rate):
    sets = {"valid_sets": [lightgbm.Dataset(*validation)], "valid_names": ["valid"]}
    return lightgbm.train(
        {"eta": rate}, lightgbm.Dataset(*training), callbacks=lightgbm_callbacks(trial), **sets
    ).best_score["valid"]["l2"]


def lightgbm_class(trial, rate):
    model = lightgbm.LGBMRegressor(learning_rate=rate)
    model.fit(*training, eval_set=[validation], callbacks=lightgbm_callbacks(trial))
    assert model.booster_.params["num_threads"] == joblib.effective_n_jobs(-1) == 1
    return model.best_score_["valid_0"]["l2"]


def lightgbm_cv(trial, rate):
    return min(
        lightgbm.cv(
            {"eta": rate},
            lightgbm.Dataset(x, y),
            stratified=False,
            callbacks=lightgbm_callbacks(trial),
        )["valid l2-mean"]
    )


def twice(trial, rate):
    lightgbm_train(trial, rate)
    lightgbm_train(trial, rate)


def unvalidated(trial, rate):
    xgboost.XGBRegressor(callbacks=[tune.xgboost.callback(trial)]).fit(x, y)


def train(trial):
    return {"own_best": globals()[trial.config["way"]](trial, trial.config.get("rate", 0.3))}
