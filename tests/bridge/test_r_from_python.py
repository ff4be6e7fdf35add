"""The R package through rpy2, against real R."""

import sys
from io import StringIO
from types import ModuleType

import pytest
from processes import ROOT, needs_rpy2, run

from smmk.runtime.progress import progress_bar

pytestmark = pytest.mark.xdist_group("r")


def test_rpy2(tmp_path):
    needs_rpy2()
    run(
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        ROOT / "tests" / "through_rpy2.py",
        cwd=tmp_path,
    )


def test_a_broken_rpy2_names_the_cure(tmp_path):
    (tmp_path / "rpy2.py").write_text("raise RuntimeError('undefined symbol')")
    code = "try:\n import smmk.r\nexcept ImportError as error:\n print(error)"
    assert "pip install" in run(sys.executable, "-c", code, PYTHONPATH=tmp_path)


def test_a_log_gets_no_bar_though_ipykernel_is_loaded(monkeypatch):
    monkeypatch.setitem(sys.modules, "ipykernel", ModuleType("ipykernel"))
    monkeypatch.setattr(sys, "stderr", StringIO())
    assert progress_bar("Fitting", 1, None).disable
    monkeypatch.setattr(
        sys, "stderr", type("OutStream", (StringIO,), {"__module__": "ipykernel.iostream"})()
    )
    assert not progress_bar("Fitting", 1, None).disable
