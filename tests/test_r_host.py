"""How the R package finds its Python side."""

import sys

import pytest
from processes import run

pytestmark = pytest.mark.xdist_group("r")


def test_a_missing_python_side_names_the_cure(library, tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare")
    code = "cat(tryCatch(smmk::load_senate(), smmk_error = conditionMessage))"
    message = run(
        "Rscript",
        "-e",
        code,
        cwd=tmp_path,
        R_LIBS=library,
        RETICULATE_PYTHON=tmp_path / "bare/bin/python",
    )
    assert "install_smmk(" in message and "Traceback" not in message
