"""The migration from format 1, whose records were named after the classes of release 0.1."""

from dataclasses import replace
from typing import Any

import numpy as np

from smmk.data.covariates import CovariateCode
from smmk.data.layout import Layout
from smmk.kernels.matrix_kernel import MatrixKernel
from smmk.saving import format_2, schema

_UNCHANGED = {
    "LinearScorer": "linear function",
    "EntryScorer": "entry function",
    "KernelScorer": "kernel function",
    "LandmarkSide": "landmark side",
    "SampleSide": "sample side",
}
_NOT_KEPT = (
    *("grades", "spreads", "covariate_spreads", "contributions", "probe", "folds"),
    *("imputer", "without_X", "posterior", "side_covariates"),
)
# Results gain fields that format 1 had no values for. The bootstrap's intervals did not cover.
_RESULTS = {
    "Bootstrap": ("bootstrap", "row_importance_range column_importance_range"),
    "PermutationTest": ("permutation test", "row_p_values column_p_values entry_p_values"),
    "CrossValidation": ("cross-validation", "by_fold predictions"),
}


def build(name: str, old: dict[str, Any]) -> Any:
    """Records come innermost first. Those that have merged stay dicts until their parent comes."""
    if name in _RESULTS:
        record, absent_fields = _RESULTS[name]
        return schema.build(record, old | dict.fromkeys(absent_fields.split()))
    match name:
        case "Setting" | "Model" | "Tuned":
            return old
        case "MatrixKernel":
            return MatrixKernel(**old)
        case "VectorKernel":
            return schema.build("vector kernel", old | {"view": None})
        case "Ladder":
            return schema.build("ladder", old | {"fine": None})
        case "Layout":
            return Layout(**old)
        case "CovariateCode":
            return CovariateCode(**old)
        case "Validation":
            old["table"].insert(1, "kind", old["table"]["directions"])
            return schema.build("validation", old | {"gain": np.inf})
        case "Member":
            penalty = schema.build("penalty", {"name": old["setting"]["penalty"]})
            setting = format_2.build("setting", old["setting"] | {"penalty": penalty})
            new = {"kind": old["setting"]["directions"], "function": old["scorer"]}
            return format_2.build("base model", old | new | {"setting": setting})
        case "State":
            new = {
                "models": [_model(fit["model"], fit["shares"]) for fit in old["fits"]],
                "validations": [fit["validation"] for fit in old["fits"] if fit["validation"]],
                "response_low": old["low"],
                "response_span": old["span"],
            }
            absent = dict.fromkeys(_NOT_KEPT)
            return format_2.build(
                "fit",
                old
                | new
                | absent
                | {"parameters": {}, "fingerprint": {}, "missing": 0.0, "usual_variance": 0.0},
            )
    return format_2.build(_UNCHANGED[name], old)


def _model(old: dict[str, Any], shares: Any) -> Any:
    new = {"base_models": old["members"], "shares": shares, "effects": None}
    return schema.build("model", old | new | {"joint": False})


def complete(content: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept only the estimator's parameters, which stand for those of the fit."""
    return content | {"state": replace(content["state"], parameters=content["parameters"])}
