"""The R package inside Python, through rpy2. Needs R 4.5 or later, and the extra `[r]`.

Importing this module loads the package into rpy2's R, backed by the running Python, so that
`%%R` cells and R scripts can call `smmk()` and the rest.
"""

import atexit
import re
import shutil
import subprocess
import tempfile
from importlib import import_module
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from smmk import bridge
from smmk.bridge import wire
from smmk.bridge.arguments import matrices as read_r_array
from smmk.bridge.arguments import state_of
from smmk.bridge.description import describe
from smmk.data.containers import holds_matrices
from smmk.data.labels import names_of
from smmk.data.matrices import read_matrices
from smmk.data.pairing import read_described
from smmk.data.reader import read
from smmk.estimators.base import Estimator
from smmk.estimators.loading import read_estimator
from smmk.runtime.arrays import Array

try:
    import rpy2.rinterface as rinterface
    import rpy2.robjects as robjects
    from rpy2.rinterface_lib import openrlib
    from rpy2.rlike.container import NamedList
except Exception as error:  # a mismatch with R surfaces as cffi's own errors, among others
    raise ImportError(
        "smmk.r needs R 4.5 or later on the PATH, and an rpy2 that was built with it: "
        f"`pip install --force-reinstall --no-cache-dir rpy2`. The cause was: {error}"
    ) from error


def _node_from_r(node: Any) -> Any:
    if isinstance(node, rinterface.ByteSexpVector):
        # rpy2 offers only a byte-by-byte iterator for raw vectors, so this goes to R's C API.
        return openrlib.ffi.buffer(openrlib.RAW(node.__sexp__._cdata), len(node))
    if isinstance(node, rinterface.StrSexpVector):
        return node[0]
    return [_node_from_r(item) for item in rinterface.ListSexpVector(node)]


def _node_to_r(node: Any) -> Any:
    if isinstance(node, str):
        return rinterface.StrSexpVector([node])
    if isinstance(node, list):
        return rinterface.ListSexpVector([_node_to_r(item) for item in node])
    return rinterface.ByteSexpVector(node)


@rinterface.rternalize
def _host(operation: Any, arguments: Any) -> Any:
    return _node_to_r(bridge.call(operation[0], _node_from_r(arguments)))


def _load_package() -> Any:
    """Install the bundled R source in a private library, so both halves have one version."""
    if not _base["isNamespaceLoaded"]("smmk")[0]:
        library = Path(tempfile.mkdtemp())
        atexit.register(shutil.rmtree, library, ignore_errors=True)
        source, bundled = library / "source", Path(import_module("smmk_r_package").__path__[0])
        (source / "R").mkdir(parents=True)
        for script in (bundled / "R").glob("*.R"):
            (source / "R" / script.name).write_bytes(script.read_bytes())
        (source / "NAMESPACE").write_bytes((bundled / "NAMESPACE").read_bytes())
        # This host is rpy2, so reticulate need not be installed.
        description = re.sub(r"reticulate,\s*", "", (bundled / "DESCRIPTION").read_text())
        (source / "DESCRIPTION").write_text(description)
        R = Path(_base["R.home"]("bin")[0]) / "R"
        flags = ["--no-docs", "--no-byte-compile", "--no-test-load", f"--library={library}"]
        subprocess.run([R, "CMD", "INSTALL", *flags, source], check=True, capture_output=True)
        _base[".libPaths"](_base["c"](str(library), _base[".libPaths"]()))
    namespace = _base["asNamespace"]("smmk")
    namespace["host"]["call"] = _host
    robjects.r("library(smmk)")
    return namespace


_base = rinterface.baseenv
_package = _load_package()


def to_r(value: Any) -> Any:
    """A fitted estimator as the R fit that `predict`, `summary` and `plot` accept, or data in the
    forms that R's fits take.

    A sample of matrices becomes a d1 x d2 x n array, a 2-D array a matrix, and a DataFrame a data
    frame, all with their names. In a vector such as y, or a column, numbers and booleans stay as
    they are. Any other labels become a factor, whose levels are sorted or the given categories.
    """
    if hasattr(value, "get_params"):
        made = _fit_to_r(value)
    elif holds_matrices(value := read(value, "value")):
        X, layout = read_matrices(value)
        names = [layout.rows, layout.columns, _names(X.labels[0])]
        made = _plain_to_r(np.moveaxis(X.values, 0, -1))
        if any(names):
            made = _base["dimnames<-"](made, _plain_to_r(names))
    elif isinstance(value := read_described(value, "value"), (pd.DataFrame, dict)):
        made = _frame_to_r(pd.DataFrame(value))
    elif np.ndim(value) == 2:
        made = _plain_to_r(read_matrices(value)[0].values[:, :, 0])
    else:
        vector = pd.Series(value)
        made = _base["names<-"](_vector_to_r(vector), _plain_to_r(_names(vector.index)))
    with robjects.default_converter.context() as converter:  # or the user's would turn it back
        return converter.rpy2py(made)


def _plain_to_r(value: Any) -> Any:
    return _package["decode"](_node_to_r(wire.encode(value)))


def _fit_to_r(estimator: Any) -> Any:
    if not isinstance(estimator, Estimator):
        raise ValueError(f"to_r takes one of smmk's models, not a {type(estimator).__name__}.")
    return _package["new_fit"](_plain_to_r(describe(state_of(estimator))))


def _names(index: pd.Index | None) -> list[str] | None:
    """0, 1, 2, ... name nothing."""
    unnamed = index is None or index.equals(pd.RangeIndex(len(index)))
    return None if unnamed else names_of(index)


def _vector_to_r(vector: pd.Series) -> Any:
    kind = infer_dtype(vector)
    if kind == "complex":
        raise ValueError("smmk cannot use complex numbers.")
    if kind in ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"):
        numbers = _plain_to_r(vector.to_numpy(float, na_value=np.nan))
        return _base["as.logical"](numbers) if kind == "boolean" else numbers
    # R would sort text by its locale, and so might take the other class for the event.
    labels = pd.Categorical(vector)
    levels = np.array([str(label) for label in labels.categories])
    if len(set(levels)) < len(levels):
        raise ValueError(f"Some of the labels {labels.categories.tolist()} are alike as text.")
    return _base["factor"](
        _plain_to_r(labels.codes),
        _plain_to_r(np.arange(len(levels))),
        _plain_to_r(levels),
        ordered=bool(labels.ordered),
    )


def _frame_to_r(frame: pd.DataFrame) -> Any:
    columns = rinterface.ListSexpVector([_vector_to_r(column) for _, column in frame.items()])
    columns = _base["names<-"](columns, _plain_to_r([str(name) for name in frame.columns]))
    names = _names(frame.index) if frame.index.is_unique else None  # R's cannot repeat
    return _base["row.names<-"](_base["list2DF"](columns, len(frame)), _plain_to_r(names))


def from_r(value: Any) -> Any:
    """An R fit as an estimator, and R's data in the forms that the estimators take.

    A d1 x d2 x n array or a list of matrices becomes an (n, d1, d2) array or, if it has
    dimnames, a list of DataFrames. A matrix becomes an array or DataFrame, a factor a
    Categorical, and a data frame a DataFrame. NA becomes NaN.

    It also takes what `%%R -o` or rpy2's pandas converter has made of these, though they drop an
    array's dimnames.
    """
    if not isinstance(value, rinterface.Sexp):
        return _from_converted(value)
    plain = wire.decode(_node_from_r(_package["encode"](_package["for_python"](value))))
    if "state" in plain:
        return read_estimator(BytesIO(plain["state"]))
    if "X" not in plain:
        other = plain["other"]
        return other.copy() if isinstance(other, np.ndarray) else other
    X = read_r_array(plain["X"])
    matrices: Any = np.array(X.values, order="C")  # a copy, since R may free its own
    if any(labels is not None for labels in X.labels):
        matrices = [X.matrix(k).to_pandas().copy() for k in range(len(matrices))]
    return matrices[0] if plain["single"] else matrices


def _from_converted(value: Any) -> Any:
    """rpy2's converters keep R's order of the axes, and number a data frame's rows from "1"."""
    if isinstance(value, NamedList):
        if "state" in value.names():
            return read_estimator(BytesIO(bytes(value.getbyname("state"))))
        matrices = [from_r(matrix) for matrix in value]
        if not matrices or any(np.ndim(matrix) != 2 for matrix in matrices):
            raise ValueError("An R list must be a fit of smmk's, or hold matrices.")
        return matrices if isinstance(matrices[0], pd.DataFrame) else np.stack(matrices)
    if isinstance(value, pd.DataFrame):
        frame = value.apply(lambda column: column.mask(_is_na(column.to_numpy())))
        numbered = frame.index.tolist() == [str(k + 1) for k in range(len(frame))]
        return frame.reset_index(drop=True) if numbered else frame
    if isinstance(value, np.ndarray):
        values = np.where(missing, np.nan, value) if (missing := _is_na(value)).any() else value
        return np.moveaxis(values, -1, 0).copy() if values.ndim == 3 else values
    if isinstance(value, pd.Categorical):
        return value
    raise ValueError(f"from_r takes a value that came from R, not a {type(value).__name__}.")


def _is_na(values: Array) -> Array:
    """The converters leave an integer or logical NA as R has it."""
    if values.dtype == object:
        return np.vectorize(lambda value: value is rinterface.NA_Logical, [bool])(values)
    return values == np.iinfo(np.int32).min
