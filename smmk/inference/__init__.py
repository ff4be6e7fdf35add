"""Resampling inference for the estimators that take matrices."""
