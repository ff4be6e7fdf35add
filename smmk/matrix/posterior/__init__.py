"""The Bayesian factor model of one binary matrix, which docs/matrices.md sets out."""
