"""Designs: how matrices, kernels and matrix entries turn into convex problems."""
