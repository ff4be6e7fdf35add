"""Classification and probability estimation for matrix-valued data."""

from smmk import datasets
from smmk.estimators.classifiers import LevelSetClassifier, MatrixClassifier
from smmk.estimators.loading import load
from smmk.estimators.nested import cross_validate
from smmk.estimators.probability_matrix import ProbabilityMatrix
from smmk.estimators.regressor import LevelSetRegressor
from smmk.estimators.scaler import MatrixScaler
from smmk.kernels.matrix_kernel import MatrixKernel

__version__ = "0.2.0"

__all__ = [
    "LevelSetClassifier",
    "LevelSetRegressor",
    "MatrixClassifier",
    "MatrixKernel",
    "MatrixScaler",
    "ProbabilityMatrix",
    "cross_validate",
    "datasets",
    "load",
]
