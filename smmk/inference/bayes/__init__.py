"""The Bayesian model behind `intervals`, and its sampler. docs/inference.md states it."""
