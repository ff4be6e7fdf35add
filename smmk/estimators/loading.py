"""From a saved file back to an estimator."""

from os import PathLike
from typing import IO, Any

from smmk.estimators.classifiers import LevelSetClassifier, MatrixClassifier
from smmk.estimators.probability_matrix import ProbabilityMatrix
from smmk.estimators.regressor import LevelSetRegressor
from smmk.estimators.scaler import MatrixScaler
from smmk.fitted.state import State
from smmk.saving import files

ESTIMATORS: dict[str, Any] = {
    cls.__name__: cls
    for cls in (MatrixClassifier, LevelSetClassifier, LevelSetRegressor, ProbabilityMatrix)
}


def read_estimator(stream: IO[bytes]) -> Any:
    match files.read(stream):
        case {"estimator": str(name), "parameters": dict(parameters), "state": State() as state}:
            if name in ESTIMATORS:
                estimator = ESTIMATORS[name]().set_params(**parameters)
                estimator.state_ = state
                return estimator
        case {"estimator": "MatrixScaler", "parameters": dict(parameters), "state": dict(state)}:
            return MatrixScaler(**parameters)._set_fitted(**state)
    raise ValueError("This file is damaged: it holds no smmk estimator.")


def load(path: str | PathLike[str]) -> Any:
    """Read a model or a scaler that `save` wrote, in Python or in R. No code in the file is run."""
    with open(path, "rb") as stream:
        return read_estimator(stream)
