"""The migration from format 2."""

from dataclasses import replace
from typing import Any

import numpy as np

from smmk.fit.forms import FORMS, PLAIN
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
    "covariates": {"units": None},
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
        steps = [] if old["imputer"] is None else [old["imputer"]]
        return schema.build("sample fit", old | {"steps": steps, "null_model": old["without_X"]})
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


def _response(old: dict[str, Any]) -> Response:
    if old["classes"] is not None:
        kind = Classes if old["models"][0].ladder is None else Probabilities
        return kind(old["classes"], old["class_counts"], old["grades"])
    levels = old["parameters"].get("levels")
    levels = None if levels is None else np.array(levels, float)
    return Numbers(old["response_low"], old["response_span"], levels)
