"""One tuner for every estimator: what to try, on which folds, and what to keep."""
