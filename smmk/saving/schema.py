"""Format 3: the records that a file may hold, and their fields. docs/limits.md describes it.

These names are the format. Adding, dropping or changing the meaning of a field needs a new version
and a migration.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from smmk.data.covariates import CovariateCode
from smmk.data.layout import Layout
from smmk.fit.base_model import BaseModel
from smmk.fit.forms import FORMS, Form
from smmk.fit.functions import LinearFunction
from smmk.fit.penalties import PENALTIES, Penalty
from smmk.fit.setting import Setting
from smmk.fitted.model import Model
from smmk.fitted.state import SampleState
from smmk.fitted.tempering import Tempering
from smmk.fitted.validation import Validation
from smmk.inference.results import Bootstrap, CrossValidation, Intervals, PermutationTest
from smmk.kernels.covariance import Covariance
from smmk.kernels.function import KernelFunction, LandmarkSide, SampleSide
from smmk.kernels.matrix_kernel import MatrixKernel
from smmk.kernels.panel import Panel
from smmk.kernels.pooled import Pooled
from smmk.kernels.vector import VectorKernel
from smmk.kernels.windows import Windows
from smmk.link.ladder import Ladder
from smmk.matrix.data.side_covariates import SideCovariates
from smmk.matrix.function import EntryFunction
from smmk.matrix.ladder.fit import LadderState
from smmk.matrix.posterior.draws import Posterior
from smmk.matrix.posterior.fit import PosteriorState
from smmk.matrix.posterior.moves import SideDraws
from smmk.prepare.bounds import Bounds
from smmk.prepare.filling import Imputer
from smmk.prepare.novelty import Novelty
from smmk.prepare.pattern import HolePattern
from smmk.prepare.scales import Logarithms, NormalScores
from smmk.prepare.variables import Variables
from smmk.response.classes import Classes, Probabilities
from smmk.response.numbers import Numbers
from smmk.solvers.losses import LOSSES, Loss

FORMAT_VERSION = 3

_OF_A_FIT = "layout n_samples response validations fingerprint parameters inference"
# Each record's class, and its fields.
_RECORDS: dict[str, tuple[type, str]] = {
    "sample fit": (
        SampleState,
        f"{_OF_A_FIT} models covariates steps null_model grouped folds constant missing "
        "usual_variance spreads covariate_spreads contributions probe covariate_steps pattern "
        "novelty tempering n_wild",
    ),
    "matrix ladder": (LadderState, f"{_OF_A_FIT} labels side_covariates models"),
    "matrix posterior": (
        PosteriorState,
        f"{_OF_A_FIT} labels side_covariates posterior max_rank mean_score histories r_hat",
    ),
    "classes": (Classes, "labels counts grades"),
    "probabilities": (Probabilities, "labels counts grades"),
    "numbers": (Numbers, "low span given_levels excess whole"),
    "bounds": (Bounds, "fences limits codes are_errors"),
    "variables": (Variables, "kind"),
    **{scale.name: (scale, "variables mapped constants") for scale in (Logarithms, NormalScores)},
    "hole pattern": (HolePattern, "coef intercept"),
    "novelty": (Novelty, "usual size least_peak"),
    "tempering": (Tempering, "doubts slopes free"),
    "panel": (Panel, "along tables weights usual count_scales"),
    "layout": (Layout, "shape rows columns flat axes tabular features symmetric reordered"),
    "imputer": (Imputer, "centre spread unseen correlations symmetric"),
    "covariates": (CovariateCode, "columns levels means units fills flagged"),
    "validation": (Validation, "table metric loss error n_folds gain"),
    "model": (Model, "base_models weights shares effects ladder joint"),
    "ladder": (Ladder, "levels mixing offsets rule floor tail_slopes fine"),
    "base model": (
        BaseModel,
        "setting directions engine path function free objective gap converged history solver",
    ),
    "setting": (Setting, "rank loss kernel penalty support effects form"),
    "posterior": (Posterior, "sides links information symmetric n_chains"),
    "side draws": (SideDraws, "x coef spread shares"),
    "side covariates": (SideCovariates, "code scales terms bounds"),
    "linear function": (LinearFunction, "coef offset completion"),
    "entry function": (EntryFunction, "left right offset symmetric"),
    "kernel function": (KernelFunction, "sides offset"),
    "landmark side": (LandmarkSide, "side kernel factor landmarks coef"),
    "sample side": (SampleSide, "side kernel factor samples duals coupling"),
    "matrix kernel": (
        MatrixKernel,
        "rows columns gamma degree coef0 n_landmarks bandwidth whole windows covariance along "
        "width dilations pooling geometry standardise panel memory holes",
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
# These are saved by their names, a penalty with any values that it has.
_NAMED: dict[str, tuple[Any, Mapping[str, Any]]] = {
    "penalty": (Penalty, PENALTIES),
    "loss": (Loss, LOSSES),
    "form": (Form, FORMS),
}
_NAMES = {cls: name for name, (cls, _) in _RECORDS.items()}


def describe(value: Any) -> tuple[str, dict[str, Any]] | None:
    """The name and fields of the record for `value`, if it has one."""
    for name, (cls, _) in _NAMED.items():
        if isinstance(value, cls):
            return name, {"name": value.name} | (vars(value) if cls is Penalty else {})
    if type(value) not in _NAMES:
        return None
    name = _NAMES[type(value)]
    return name, {field: getattr(value, field) for field in _RECORDS[name][1].split()}


def build(name: str, fields: dict[str, Any]) -> Any:
    """Only what is listed here is built, so a file can run no code."""
    if name in _NAMED:
        known = _NAMED[name][1][fields.pop("name")]
        return replace(known, **fields) if fields else known
    cls, listed = _RECORDS[name]
    return cls(**{field: fields[field] for field in listed.split()})
