"""The migration from format 2."""

from dataclasses import replace
from typing import Any

import numpy as np

from smmk.fit.forms import FORMS, PLAIN
from smmk.fitted.state import SampleState
from smmk.fitted.tempering import Tempering
from smmk.matrix.data.side_covariates import SideCovariates
from smmk.matrix.function import EntryFunction
from smmk.response.base import Response
from smmk.response.classes import Classes, Probabilities
from smmk.response.numbers import Numbers
from smmk.saving import schema
from smmk.solvers.losses import LOSSES

# Each kind of model, as its directions, engine and form.
_KINDS = {
    "likelihood": ("shared", "likelihood", ""),
    "common factors": ("shared", "likelihood", "common factors"),
    "ordinal": ("shared", "likelihood", "ordinal"),
    "ranked": ("shared", "likelihood", "ranked"),
    "full-rank kernel": ("shared", "full-rank kernel", ""),
    "shared": ("shared", "alternating", ""),
    "turning": ("turning", "turning", ""),
    "separate": ("separate", "separate", ""),
    "single": ("single", "alternating", ""),
    "single likelihood": ("single", "likelihood", ""),
    "single full-rank kernel": ("single", "full-rank kernel", ""),
}
_NEW_FIELDS: dict[str, dict[str, Any]] = {
    "layout": {"symmetric": False, "reordered": False},
    "covariates": {"units": None, "fills": None, "flagged": []},
    "side covariates": {"bounds": None},
    "matrix kernel": {"panel": None, "memory": "auto", "holes": False},
    "linear function": {"completion": None},
}


def build(name: str, old: dict[str, Any]) -> Any:
    """Records come innermost first."""
    if name == "fit":
        return _fit(old | {"layout": replace(old["layout"], symmetric=old["symmetric"])})
    if name == "setting":
        old |= {"loss": LOSSES[old["loss"]], "form": PLAIN}
    if name == "base model":
        directions, engine, form = _KINDS[old["kind"]]
        if old["setting"].loss.weight is not None and engine in ("likelihood", "full-rank kernel"):
            engine = "alternating"  # the only one that takes a bounded loss
        setting = replace(old["setting"], form=FORMS[form])
        old |= {"directions": directions, "engine": engine, "setting": setting}
    if name == "cross-validation" and old["by_fold"] is not None:  # its folds had only numbers
        old["by_fold"] = old["by_fold"].reset_index(drop=True).rename_axis("fold")
    return schema.build(name, old | _NEW_FIELDS.get(name, {}))


def _fit(old: dict[str, Any]) -> Any:
    """One record served all the estimators."""
    model = old["models"][0]
    base, old["response"] = model.base_models[0], _response(old)
    if not isinstance(base.function, EntryFunction):
        return _sample_fit(old)
    if old["side_covariates"] is None:
        lengths = enumerate(old["layout"].shape)
        old["side_covariates"] = [SideCovariates.of(None, n, axis) for axis, n in lengths]
    if old["posterior"] is None:
        return schema.build("matrix ladder", old)
    # The posterior was described by a ladder, whose gap stood for R-hat less one.
    (validation,) = old["validations"]
    table = validation.table[["kind", "rank", "cv_loss", "cv_se", "share"]]
    new = {
        "validations": [replace(validation, table=table)],
        "max_rank": base.setting.rank,
        "mean_score": replace(base.function, offset=base.free[0]),
        "histories": base.history,
        "r_hat": float(1 + base.gap[0]),
    }
    return schema.build("matrix posterior", old | new)


def _sample_fit(old: dict[str, Any]) -> SampleState:
    new = {
        "pattern": None,
        "novelty": None,
        "tempering": _tempering(old),
        "steps": [] if old["imputer"] is None else [old["imputer"]],
        "null_model": old["without_X"],
        "covariate_steps": [],
        "n_wild": 0,
        "parameters": old["parameters"] | {"rescale": None},
    }
    return schema.build("sample fit", old | new)


def _tempering(old: dict[str, Any]) -> Tempering | None:
    """Its two formulas for holes, as a table that is fine enough to give the same numbers."""
    models, alone = old["models"], old["without_X"]
    if alone is None or old["classes"] is None or models[0].effects is None:
        return None
    if all(model.linear for model in models):
        variances = np.expm1(np.linspace(0, 12, 4000))
        nothing = np.zeros((len(variances), *alone.shape))
        return Tempering(variances, 1 / np.sqrt(1 + 0.35 * variances), nothing)
    shares = np.linspace(0, 1, 4000)
    return Tempering(shares, 1 - shares**2, np.multiply.outer(shares**2, alone))


def _response(old: dict[str, Any]) -> Response:
    if old["classes"] is not None:
        kind = Classes if old["models"][0].ladder is None else Probabilities
        return kind(old["classes"], old["class_counts"], old["grades"])
    levels = old["parameters"].get("levels")
    levels = None if levels is None else np.array(levels, float)
    return Numbers(old["response_low"], old["response_span"], levels)
