"""The R package inside Python, through rpy2. Needs R, and the extra `[r]`.

Importing this module loads the package into rpy2's R, backed by the running Python, so that
`%%R` cells and R scripts can call `smmk()` and the rest.
"""

import atexit
import shutil
import subprocess
import tempfile
from importlib import import_module
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from smmk import bridge
from smmk.bridge import operations, wire
from smmk.estimators.loading import read_estimator
from smmk.inputs.matrices import read_matrices

try:
    from rpy2 import rinterface, robjects
    from rpy2.rinterface_lib import openrlib
except Exception as error:  # a mismatch with R surfaces as cffi's own errors, among others
    raise ImportError(
        "smmk.r needs R, and an rpy2 that matches it. Run `pip uninstall -y rpy2 rpy2-rinterface "
        f"rpy2-robjects`, and then `pip install rpy2==3.5.17`. The cause was: {error}"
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
    base = rinterface.baseenv
    if not base["isNamespaceLoaded"]("smmk")[0]:
        library = Path(tempfile.mkdtemp())
        atexit.register(shutil.rmtree, library, ignore_errors=True)
        source, bundled = library / "source", Path(import_module("smmk_r_package").__path__[0])
        (source / "R").mkdir(parents=True)
        for script in (bundled / "R").glob("*.R"):
            (source / "R" / script.name).write_bytes(script.read_bytes())
        (source / "NAMESPACE").write_bytes((bundled / "NAMESPACE").read_bytes())
        # This host is rpy2, so reticulate need not be installed.
        description = (bundled / "DESCRIPTION").read_text().replace("reticulate, ", "")
        (source / "DESCRIPTION").write_text(description)
        R = Path(base["R.home"]("bin")[0]) / "R"
        flags = ["--no-docs", "--no-byte-compile", "--no-test-load", f"--library={library}"]
        subprocess.run([R, "CMD", "INSTALL", *flags, source], check=True, capture_output=True)
        base[".libPaths"](base["c"](str(library), base[".libPaths"]()))
    namespace = base["asNamespace"]("smmk")
    namespace["host"]["call"] = _host
    robjects.r("library(smmk)")
    return namespace


_package = _load_package()


def to_r(value: Any) -> Any:
    """A fitted estimator as the R fit that `predict`, `summary` and `plot` accept.

    An (n, d1, d2) array or a list of DataFrames becomes a d1 x d2 x n array, with dimnames.
    """
    if hasattr(value, "get_params"):
        maker, plain = "new_fit", operations.describe(operations.state_of(value))
    else:
        X, layout = read_matrices(value)
        maker = "named_array"
        plain = {
            "X": np.moveaxis(X, 0, -1),
            "row_names": layout.rows,
            "column_names": layout.columns,
        }
    made = _package[maker](_package["decode"](_node_to_r(wire.encode(plain))))
    return robjects.default_converter.rpy2py(made)


def from_r(value: Any) -> Any:
    """An R fit as an estimator, and R's data in the forms that the estimators take.

    A d1 x d2 x n array or a list of matrices becomes an (n, d1, d2) array or, if it has
    dimnames, a list of DataFrames. A matrix becomes an array or DataFrame, a factor a
    Categorical, and a data frame a DataFrame. NA becomes NaN.
    """
    plain = wire.decode(_node_from_r(_package["encode"](_package["for_python"](value))))
    if "state" in plain:
        return read_estimator(BytesIO(plain["state"]))
    if "X" not in plain:
        other = plain["other"]
        return other.copy() if isinstance(other, np.ndarray) else other
    X = operations.matrices(plain["X"])
    matrices: Any = np.array(X.values, order="C")  # a copy, since R may free its own
    if X.rows or X.columns:
        matrices = [pd.DataFrame(matrix, X.rows, X.columns) for matrix in matrices]
    return matrices[0] if plain["single"] else matrices
