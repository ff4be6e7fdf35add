"""Kernels on vectors, the views that turn a matrix into vectors, and the kernels on matrices."""
