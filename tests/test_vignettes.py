import re
import sys

import pytest
from processes import ROOT, needs_rpy2, run


@pytest.mark.parametrize(
    "script",
    [*sorted(ROOT.glob("vignettes/[0-9]_*.py")), ROOT / "vignettes/demo.py"],
    ids=lambda path: path.stem,
)
def test_vignette_runs_and_its_page_is_current(script):
    if "rpy2" in script.read_text():
        needs_rpy2()
    run(sys.executable, script, SMMK_QUICK=1, MPLBACKEND="Agg")
    if script.stem != "demo":
        page = script.with_suffix(".md").read_text()
        lines = [line.removeprefix("# ").strip() for line in script.read_text().splitlines()]
        stale = [line for line in lines if line not in page and not line.startswith("%%")]
        assert not stale, "run `make vignettes`"


def test_readme_example_runs():
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    assert "LevelSetClassifier" in run(sys.executable, "-c", code, MPLBACKEND="Agg")
