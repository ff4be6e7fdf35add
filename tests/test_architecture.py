"""The promises of docs/architecture.md."""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from smmk.datasets import make_low_rank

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


def test_each_class_has_a_name_of_its_own():
    sources = "\n".join(path.read_text() for path in ROOT.glob("smmk/**/*.py"))
    counts = Counter(re.findall(r"^class (\w+)", sources, re.MULTILINE))
    assert [name for name, count in counts.items() if count > 1] == []


def test_the_example_of_a_new_response_works():
    namespace = {"__name__": __name__}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], namespace)
    data = make_low_rank(400, (5, 4), 1, random_state=0)
    y = np.random.default_rng(0).binomial(10, data.p) / 10
    model = namespace["ShareRegressor"](random_state=0).fit(data.X[:200], y[:200])
    assert np.abs(model.predict(data.X[200:]) - data.p[200:]).mean() < 0.05
    assert "CV log loss" in model.summary().as_text()
    assert model.cross_validate(data.X[:200], y[:200], cv=3).scores.estimate["R2"] > 0.7
