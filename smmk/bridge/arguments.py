"""R's arguments in the forms that the estimators take."""

from functools import lru_cache
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd

from smmk.data.labelled import Labelled
from smmk.estimators.loading import ESTIMATORS, read_estimator
from smmk.kernels.matrix_kernel import MatrixKernel
from smmk.saving import files


@lru_cache(maxsize=4)
def restore(state: bytes) -> Any:
    """A model travels as the bytes of its saved file. Copy the result before changing it."""
    return read_estimator(BytesIO(state))


def state_of(estimator: Any) -> bytes:
    stream = BytesIO()
    files.write(stream, estimator._record())
    return stream.getvalue()


def names(given: Any) -> list[str] | None:
    return None if given is None else [str(name) for name in np.atleast_1d(given)]


def vector(given: Any) -> Any:
    """R cannot tell a lone value from a vector of one."""
    return given if given is None or isinstance(given, pd.Categorical) else np.atleast_1d(given)


def labelled(values: Any, given: dict[str, Any]) -> Labelled:
    """The values under the dimnames of R's matrix, which are those of their last two axes."""
    labels = [names(given.get(side)) for side in ("rows", "columns")]
    dims = [dim or None for dim in names(given.get("axes")) or ["", ""]]
    samples = (None,) * (values.ndim - 2)
    indexes = (None if own is None else pd.Index(own) for own in labels)
    return Labelled(values, (*samples, *indexes), (*samples, *dims))


def matrices(X: dict[str, Any]) -> Labelled:
    """R's d1 x d2 x n array, without a copy. R has put the other arguments in its order."""
    return labelled(np.moveaxis(X["values"], -1, 0), X)


def option(value: Any) -> Any:
    """R has no literal integers to speak of, and no tuples."""
    if isinstance(value, dict) and "n_landmarks" in value:
        return MatrixKernel(**options_of(value))
    if isinstance(value, (list, np.ndarray)):
        return [option(item) for item in (value if isinstance(value, list) else value.tolist())]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def options_of(given: Any) -> dict[str, Any]:
    """Fold labels stay an array, since there may be millions of them."""
    if "levels" in given:
        given = given | {"levels": vector(given["levels"])}
    return {
        name: value if name == "cv" and isinstance(value, np.ndarray) else option(value)
        for name, value in dict(given).items()
    }


def new_estimator(name: str, options: dict[str, Any]) -> Any:
    estimator = ESTIMATORS[name]()
    if unknown := sorted(set(options) - set(estimator.get_params())):
        raise ValueError(
            f"There is no option {unknown[0]!r} for this model; see the help page for those "
            "there are."
        )
    return estimator.set_params(**options_of(options))
