"""Parameter descriptions, written once for all the estimators."""

from dataclasses import fields
from textwrap import dedent, indent
from typing import Any

_PARAMETERS = {
    "method": """"posterior", "ladder" or "auto"
        "posterior" averages over a Bayesian factor model. It tunes itself, and takes only `rank`,
        as an upper limit, and `n_draws`. "ladder" fits penalised classifiers, and cross-validates
        them. "auto" is the posterior, unless you set a parameter that only a ladder has.""",
    "n_draws": """int or "auto"
        Draws of the posterior, from two chains together. "auto" is from 50 to 250, by the size of
        Y. More give steadier figures, and take longer in proportion.""",
    "rank": """int, list or "auto"
        The most that rank(B) may be: up to min(d1, d2), or with kernels the larger active side.
        Here and below, a value is used as given, a list is cross-validated, and "auto"
        cross-validates a range taken from the data.""",
    "lam": """float, list or "auto"
        The penalty weight λ.""",
    "H": """int, list or "auto"
        The ladder has H - 1 levels.""",
    "levels": """increasing array or None
        The values of y at which signs are fitted, in place of `H`. At least one must lie inside
        the range of y. With separate directions, `predict` is only as fine as they are. None
        follows the quantiles of y.""",
    "loss": """str, list or "auto"
        "hinge", "logistic", "squared", "squared_hinge", "psi" or "robust_logistic". The last two
        are bounded, and so resist wrong labels. Shared directions also take "adaptive", which
        refits the score against its estimated link.""",
    "directions": """"separate", "shared", "turning", list or "auto"
        "separate" is the published method, with one B a level. "shared" has one score, and
        thresholds from out-of-fold scores. "turning" adds a second score that tilts the levels.
        "auto" is "shared"; one matrix tries "separate" too, and cannot turn.""",
    "kernel": """str, MatrixKernel, list or "auto"
        "linear"; "rbf", "poly" or "laplacian", on both the rows and the columns; or for signals
        "windows" or "covariance"; or for sparse panels "panel". "auto" screens kernels of all
        these kinds, and averages the best with the linear model.""",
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
    "rescale": """"auto" or None
        Whether a search may put skewed or heavy-tailed rows on a better scale: logarithms or
        normal scores. `coef_` is then for `model_matrices(X)`. A skewed covariate may get its
        logarithm. With every choice fixed, X is used as given.""",
    "missing": """"fill" or "informative"
        With "informative", the pattern of the holes may predict too. Use it only if new samples
        get their holes as the training ones did, and before their outcome is known.""",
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
        "auto" counts if `directions="separate"` and `H` or `levels` is given, and otherwise
        interpolates.""",
    "class_weight": """dict, "balanced" or None
        Multiplies each class's losses, as given. It shifts probabilities accordingly.""",
    "solver": """"auto", "coordinate" or "osqp"
        For hinge problems. The smooth losses take Newton or quasi-Newton steps.""",
    "cv": """int, splitter, array of fold labels or None
        None makes five stratified folds, and runs fewer once 40,000 scores are held out. Smaller
        studies get 20 more to learn the link, which `cv=5` skips.""",
    "scoring": """str, callable or None
        A scikit-learn scorer. None is log loss for probabilities, squared error for a continuous
        response (weighted sign error if `levels` is set), and a smoothed error rate for a single
        classifier.""",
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


_ATTRIBUTES = {
    "classes_": """array of shape (classes,)
        The labels. With two, the second is the event.""",
    "coef_": """array of shape (d1, d2)
        B, for a linear model; (H - 1, d1, d2) with separate or turning directions. With three or
        more classes, the coefficients, importances and loadings gain a first axis for the class.
        After an (n, d) table, it is (d,) or has a line for each B.""",
    "intercept_": """float, or array of shape (H - 1,) for a ladder
        b; for a ladder, b less each level's threshold.""",
    "score_intercept_": """float, or array of shape (classes,)
        b alone: the score is ⟨`coef_`, X⟩ + `covariate_coef_` · z + b. With separate
        directions, it is that of the middle level.""",
    "covariate_coef_": """array of shape (q,)
        The covariates' effects, in the order of `covariate_names_`; (H - 1, q) with separate or
        turning directions.""",
    "covariate_names_": """list of str
        A name for each covariate's column, and for each indicator.""",
    "row_importances_, column_importances_": """arrays of shape (d1,) and (d2,)
        Each row's or column's share of what moves the score.""",
    "row_loadings_, column_loadings_": """arrays of shape (d1, rank) and (d2, rank)
        Orthonormal loadings of the score.""",
    "levels_": """array of shape (H - 1,)
        The ladder's levels, in the units of the response.""",
    "H_, directions_": """int, str
        The values that a ladder has.""",
    "rank_, lam_, loss_": """int, float, str
        For an average, the λ and loss of its largest part, and the rank that its parts add up to
        (with kernels, that of the largest). A posterior has only the rank.""",
    "kernel_, support_": """MatrixKernel, (int, int) or None
        Those of the largest part.""",
    "kernel_shares_": """Series
        Each kernel's part in the model.""",
    "n_features_in_, feature_names_in_": """int, array
        As in scikit-learn; the names are those of a flat table.""",
    "cv_results_": """DataFrame
        A line for each candidate, with its loss and its share of the model.""",
    "objective_, objective_history_, n_iter_": """float or array, arrays, int
        How the fit ended, and its course.""",
    "inference_": """dict
        The results of `intervals`, `cross_validate` and the like since the fit.""",
}


def _entry(name: str, text: str, default: str = "") -> str:
    kind, description = text.split("\n", 1)
    return f"{name} : {kind}{default}\n{indent(dedent(description), '    ')}"


def documented[T](cls: type[T]) -> type[T]:
    """Fill the {parameters} and {attributes} lines of the class's docstring."""
    estimator: Any = cls
    defaults = {field.name: repr(field.default).replace("'", '"') for field in fields(estimator)}
    parameters = [
        _entry(name, text, f", default={defaults[name]}")
        for name, text in _PARAMETERS.items()
        if name in defaults
    ]
    attributes = [
        _entry(names, text)
        for names, text in _ATTRIBUTES.items()
        if hasattr(cls, names.split(",")[0])
    ]
    summary, _, rest = (cls.__doc__ or "").partition("\n")
    text = f"{summary}\n{dedent(rest)}".replace("{parameters}", "\n".join(parameters))
    cls.__doc__ = text.replace("{attributes}", "\n".join(attributes))
    return cls
