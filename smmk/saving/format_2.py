"""The migration from format 2."""

from dataclasses import replace
from typing import Any

from smmk.saving import schema


def build(name: str, old: dict[str, Any]) -> Any:
    if name == "layout":
        old |= {"symmetric": False, "reordered": False}
    if name == "covariates":
        old |= {"units": None}
    if name == "fit":
        old["layout"] = replace(old["layout"], symmetric=old["symmetric"])
    if name == "linear function":
        old |= {"completion": None}
    if name == "cross-validation" and old["by_fold"] is not None:  # its folds had only numbers
        old["by_fold"] = old["by_fold"].reset_index(drop=True).rename_axis("fold")
    return schema.build(name, old)
