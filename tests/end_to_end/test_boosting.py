"""The callbacks for XGBoost and LightGBM, with the real libraries."""

import pytest

pytestmark = pytest.mark.unsanitized

METRICS = {
    "xgboost_train": "valid/rmse",
    "xgboost_class": "validation_0/rmse",
    "xgboost_cv": "test/rmse",
    "lightgbm_train": "valid/l2",
    "lightgbm_class": "valid_0/l2",
    "lightgbm_cv": "valid/l2",
}


def test_each_way_to_train_reports_every_round_beside_its_own_early_stopping(lab):
    ways = {"way": {"grid_search": [*METRICS, "twice", "unvalidated"]}}
    said = (
        lab.configure_python("train", ways, "boosting_worker.py", metric="valid/rmse", mode="min")
        .run(cpus=1, status=1)
        .stderr
    )
    assert "a second training" in said
    assert "validation set" in said
    results = lab.results()
    for trial, name in zip(lab.trials(), METRICS.values(), strict=False):
        curve = [row["metrics"][name] for row in results if row["trial"] == trial["id"]]
        assert curve[-4] == min(curve) == pytest.approx(trial["summary"]["own_best"])


@pytest.mark.parametrize("way", ["xgboost_train", "lightgbm_train"])
def test_asha_stops_the_boosting_and_a_limit_lets_it_return(lab, way):
    params = {"way": way, "rate": {"grid_search": [0.1, 0.001]}}
    scheduler = {"type": "asha", "max_t": 5}
    lab.configure_python(
        "train", params, "boosting_worker.py", metric=METRICS[way], mode="min", scheduler=scheduler
    )
    assert "trained on" not in lab.run(cpus=1).stderr
    assert lab.trials("training_iteration") == [5, 1]
    assert lab.trials("summary") == [{"own_best": pytest.approx(lab.metric(METRICS[way])[0])}, None]
