"""Parameter descriptions, written once for all the estimators."""

from dataclasses import fields
from textwrap import dedent, indent
from typing import Any, TypeVar

T = TypeVar("T")

_PARAMETERS = {
    "rank": """int, list or "auto"
        The most that rank(B) may be: up to min(d1, d2), or with kernels the larger active side.
        Here and below, a value is used as given, a list is cross-validated, and "auto"
        cross-validates a range taken from the data.""",
    "lam": """float, list or "auto"
        The penalty weight λ.""",
    "H": """int, list or "auto"
        The ladder has H - 1 levels.""",
    "loss": """str, list or "auto"
        "hinge", "logistic", "squared", "squared_hinge", "psi" or "robust_logistic". The last two
        are bounded, and so resist wrong labels. Shared directions also take "adaptive", which
        refits the score against its estimated link.""",
    "directions": """"separate", "shared", "turning", list or "auto"
        "separate" is the published method, with one B a level. "shared" has one score, and
        thresholds from out-of-fold scores. "turning" adds a second score that tilts the levels.""",
    "kernel": """str, MatrixKernel, list or "auto"
        "linear"; "rbf", "poly" or "laplacian", on both the rows and the columns; or for signals
        "windows" or "covariance". "auto" screens kernels of all these kinds, and averages the
        best with the linear model.""",
    "support": """(int, int), list, "auto" or None
        At most that many non-zero rows and columns of B. Linear models only.""",
    "penalty": """str, list or "auto"
        "frobenius" is ‖B‖²_F, "nuclear" the sum of B's singular values, and "standardised"
        ‖B‖²_F for standardised X. "lasso" keeps a few scattered entries. "smooth" makes B smooth
        along the axis that the data favour; "smooth_rows" and "smooth_columns" go from row to
        row, or column to column. For networks, "symmetric" fits a symmetric B of the given rank,
        and "nodes" an effect for each node. "auto" tries those that suit the data if `lam` is
        "auto", and otherwise means "frobenius".""",
    "shape": """(int, int) or None
        Reads each line of an (n, d1 · d2) table as such a matrix, row by row.""",
    "new_levels": """"error" or "average"
        For a level of a categorical covariate, such as a site, that the fit has not seen.
        "average" gives it the mean effect over the training samples. It may be set after `fit`.""",
    "effects": """bool or "auto"
        Add lightly penalised row and column effects. "auto" tries both if `lam` is "auto", and
        otherwise means False.""",
    "symmetric": """bool or "auto"
        Treat Y as an undirected network: the output is symmetric and the diagonal is ignored.
        "auto" does so if Y agrees with its transpose wherever both are observed.""",
    "unstored": """"missing" or "zero"
        What the entries that a sparse matrix or triplets leave out are.""",
    "rule": """"count", "wang_shen_liu", "interpolate" or "auto"
        How signs become an estimate: count the positive ones; go midway between the last
        positive and the first negative level; or count, then interpolate by the margins.
        "auto" counts if `directions="separate"` and `H` is given, and otherwise interpolates.""",
    "class_weight": """dict, "balanced" or None
        Multiplies each class's losses, as given. It shifts probabilities accordingly.""",
    "solver": """"auto", "coordinate" or "osqp"
        For hinge problems. The smooth losses take Newton or quasi-Newton steps.""",
    "cv": """int, splitter, array of fold labels or None
        None makes five stratified folds, and runs fewer once 40,000 scores are held out.""",
    "scoring": """str, callable or None
        A scikit-learn scorer. None is log loss for probabilities, squared error for a continuous
        response, and a smoothed error rate for a single classifier.""",
    "select": """"average", "best" or "1se"
        Stack the scores of a few candidates, take the best one, or take the simplest within
        a standard error of it. An average never exceeds a given rank or support.""",
    "n_init": """int
        Starts for each fit: a spectral or warm one, then random ones.""",
    "tol": """float
        Stop when a sweep lowers the objective, and could by its certificate lower it, by less
        than this share. Below 1e-4, working copies are kept in double precision.""",
    "max_iter": """int
        The most sweeps for one fit.""",
    "n_jobs": """int or None
        Cores to use; -1 is all of them. The result does not depend on it.""",
    "random_state": """int, RandomState or None
        Sets the folds, the landmarks and the random starts.""",
    "verbose": """bool or None
        Show a progress bar always, never, or (None) for long fits in a terminal or notebook.""",
}


def documented(cls: type[T]) -> type[T]:
    """Fill the {parameters} line of the class's docstring."""
    estimator: Any = cls
    defaults = {field.name: field.default for field in fields(estimator)}
    entries = []
    for name, text in _PARAMETERS.items():
        if name in defaults:
            kind, description = text.split("\n", 1)
            default = repr(defaults[name]).replace("'", '"')
            entries.append(
                f"{name} : {kind}, default={default}\n{indent(dedent(description), '    ')}"
            )
    summary, _, rest = (cls.__doc__ or "").partition("\n")
    cls.__doc__ = f"{summary}\n{dedent(rest)}".replace("{parameters}", "\n".join(entries))
    return cls
