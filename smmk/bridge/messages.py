"""Python's error messages in R's terms."""

import re

_WORDS = {
    "None": "NULL",
    "True": "TRUE",
    "False": "FALSE",
    "NaN": "NA",
    "sample_weight": "weights",
    "MatrixKernel": "matrix_kernel",
    "MatrixClassifier": "the model",
    "LevelSetClassifier": "the model",
    "LevelSetRegressor": "the model",
    "coef_": "coefficient matrix",
    "predict_proba": "predict",
    "X_new": "newdata",
    "covariates_new": "newcovariates",
    "n_samples": "n",
}


def in_r_terms(message: str, from_zero: bool = True) -> str:
    """Unless they count `from_zero`, the numbers of rows and columns are the user's labels."""
    if from_zero:
        message = re.sub(
            r"\b(sample|row|column|position) (\d+)\b", lambda m: f"{m[1]} {int(m[2]) + 1}", message
        )
    message = re.sub(r"support\[(\d)\]", lambda m: f"support[{int(m[1]) + 1}]", message)
    message = re.sub(r"\((\d+), (\d+)\)", r"\1 x \2", message)
    message = re.sub(r"X\.groupby.*", "long_to_array(aggregate = mean).", message)
    message = re.sub(r"See row_loadings_.*", "See the fit's loadings and importances.", message)
    message = re.sub(
        r" (The samples seem to be on|For a single matrix|Pass triplets as|Some scikit-learn).*",
        "",
        message,
    )
    # Quoted text is the user's own, and stays as it is.
    return re.sub(r"'[^' ]*'|\w+", lambda m: _WORDS.get(m[0], m[0]), message)
