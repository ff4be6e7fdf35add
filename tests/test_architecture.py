"""The promises of docs/architecture.md."""

import re
from pathlib import Path

import numpy as np

import smmk

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "docs" / "architecture.md").read_text()


def test_imports_point_down_the_table():
    layers = re.findall(r"^\| `(\w+)/` \|", PAGE, re.MULTILINE)
    folders = {path.parent.name for path in ROOT.glob("smmk/*/__init__.py")}
    assert set(layers) == folders
    for position, layer in enumerate(layers):
        for path in (ROOT / "smmk" / layer).rglob("*.py"):
            imported = re.findall(r"^\s*from smmk\.(\w+)", path.read_text(), re.MULTILINE)
            assert set(imported) <= set(layers[position:]), path


def test_the_example_of_a_new_kind_works(tmp_path):
    namespace = {"__name__": __name__}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], namespace)
    KINDS.append(namespace["Diagonal"])
    try:
        rng = np.random.default_rng(0)
        X = rng.normal(size=(200, 10, 10))
        y = rng.logistic(size=200) < np.trace(X, axis1=1, axis2=2)
        model = smmk.LevelSetClassifier(random_state=0).fit(X, y)
        assert model.cv_results_.groupby("kind").share.sum().idxmax() == "diagonal"
        model.save(tmp_path / "model")
        assert smmk.load(tmp_path / "model").summary().as_text() == model.summary().as_text()
    finally:
        KINDS.pop()
