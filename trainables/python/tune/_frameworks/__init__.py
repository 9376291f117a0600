"""What stands behind tune.lightning, tune.transformers, tune.xgboost and tune.lightgbm."""
