"""Format 3: the records that a file may hold, and their fields. docs/limits.md describes it.

These names are the format. A class or attribute may be renamed if this table follows; adding,
dropping or changing the meaning of a field needs a new version and a migration.
"""

from dataclasses import replace
from typing import Any

from smmk.calibration.ladder import Ladder
from smmk.fitting import functions
from smmk.fitting.base_model import BaseModel
from smmk.fitting.imputation import Imputer
from smmk.fitting.kernels.covariance import Covariance
from smmk.fitting.kernels.matrix import MatrixKernel
from smmk.fitting.kernels.pooled import Pooled
from smmk.fitting.kernels.vector import VectorKernel
from smmk.fitting.kernels.windows import Windows
from smmk.fitting.penalties import PENALTIES, Penalty
from smmk.fitting.setting import Setting
from smmk.inference.results import Bootstrap, CrossValidation, Intervals, PermutationTest
from smmk.inputs.covariates import CovariateCode
from smmk.inputs.layout import Layout
from smmk.inputs.side_covariates import SideCovariates
from smmk.sampling.moves import SideDraws
from smmk.sampling.posterior import Posterior
from smmk.search.model import Model
from smmk.search.state import State
from smmk.search.tuner import Validation

FORMAT_VERSION = 3

# Each record's class, and its fields as "name in the file" or "name in the file=attribute".
_RECORDS: dict[str, tuple[type, str]] = {
    "fit": (
        State,
        "models validations layout n_samples covariates classes class_counts grades "
        "response_low=low response_span=span grouped constant spreads contributions probe "
        "covariate_spreads imputer missing without_X usual_variance fingerprint folds "
        "labels posterior side_covariates parameters inference",
    ),
    "layout": (Layout, "shape rows columns flat axes tabular features symmetric reordered"),
    "imputer": (Imputer, "centre spread unseen correlations symmetric"),
    "covariates": (CovariateCode, "columns levels means units"),
    "validation": (Validation, "table metric loss error n_folds gain"),
    "model": (Model, "base_models weights shares effects ladder joint"),
    "ladder": (Ladder, "levels mixing offsets rule floor tail_slopes fine"),
    "base model": (
        BaseModel,
        "kind setting path function free objective gap converged history solver",
    ),
    "setting": (Setting, "rank loss kernel penalty support effects"),
    "posterior": (Posterior, "sides links information symmetric n_chains"),
    "side draws": (SideDraws, "x coef spread shares"),
    "side covariates": (SideCovariates, "code scales terms"),
    "linear function": (functions.LinearFunction, "coef offset completion"),
    "entry function": (functions.EntryFunction, "left right offset symmetric"),
    "kernel function": (functions.KernelFunction, "sides offset"),
    "landmark side": (functions.LandmarkSide, "side kernel factor landmarks coef"),
    "sample side": (functions.SampleSide, "side kernel factor samples duals coupling"),
    "matrix kernel": (
        MatrixKernel,
        "rows columns gamma degree coef0 n_landmarks bandwidth whole windows covariance along "
        "width dilations pooling geometry standardise",
    ),
    "vector kernel": (VectorKernel, "function origin scale degree coef0 view"),
    "windows": (Windows, "along origin spread weights channels dilations thresholds bounds"),
    "covariance": (Covariance, "along spread shrinkage floor whiten limits"),
    "pooled": (Pooled, "side kernel landmarks whiten bounds"),
    "intervals": (
        Intervals,
        "level n_draws r_hat prediction prediction_low prediction_high coef coef_low coef_high "
        "covariate covariate_low covariate_high row_importance_range column_importance_range "
        "samples",
    ),
    "bootstrap": (
        Bootstrap,
        "n_resamples row_frequency column_frequency row_importance_range column_importance_range",
    ),
    "permutation test": (
        PermutationTest,
        "p_value statistic n_permutations null row_p_values column_p_values entry_p_values",
    ),
    "cross-validation": (CrossValidation, "scores observed predicted by_fold predictions"),
}
_NAMES = {cls: name for name, (cls, _) in _RECORDS.items()}


def _attributes(name: str) -> dict[str, str]:
    return {field.split("=")[0]: field.split("=")[-1] for field in _RECORDS[name][1].split()}


def describe(value: Any) -> tuple[str, dict[str, Any]] | None:
    """The name and fields of the record for `value`, if it has one."""
    if isinstance(value, Penalty):
        return "penalty", {"name": value.name} | vars(value)
    if (name := _NAMES.get(type(value))) is None:
        return None
    return name, {field: getattr(value, own) for field, own in _attributes(name).items()}


def build(name: str, fields: dict[str, Any]) -> Any:
    """Only what is listed here is built, so a file can run no code."""
    if name == "penalty":
        return replace(PENALTIES[fields.pop("name")], **fields)
    return _RECORDS[name][0](**{own: fields[field] for field, own in _attributes(name).items()})
