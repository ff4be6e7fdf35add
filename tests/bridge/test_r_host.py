"""How the R package finds its Python side."""

import sys
from pathlib import Path

import pytest
from processes import run

pytestmark = pytest.mark.xdist_group("r")

FAILURE = "cat(tryCatch(smmk::load_senate(), smmk_error = conditionMessage))"
# Each of reticulate's ways to fetch a Python ends the process instead.
NO_DOWNLOADS = """
for (name in c("uv_get_or_create_env", "conda_create", "install_miniconda")) {
  if (exists(name, asNamespace("reticulate"))) {
    assignInNamespace(name, function(...) quit(status = 9), "reticulate")
  }
}
Sys.unsetenv(c("RETICULATE_PYTHON", "VIRTUAL_ENV"))
"""


@pytest.fixture
def bare(tmp_path):
    """A Python without smmk."""
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare")
    return tmp_path / "bare/bin/python"


@pytest.fixture
def in_r(library, tmp_path):
    def in_r(code, **variables):
        variables |= {"R_LIBS": library, "R_USER_DATA_DIR": tmp_path, "WORKON_HOME": tmp_path}
        return run("Rscript", "-e", code, cwd=tmp_path, **variables)

    return in_r


def test_a_python_without_smmk_is_named_with_the_cure(in_r, bare):
    message = in_r(FAILURE, RETICULATE_PYTHON=bare)
    assert str(bare) in message and "install_smmk(" in message and "Traceback" not in message


def test_another_running_python_is_named_and_the_cure_works(in_r, bare, tmp_path):
    (tmp_path / "R/smmk").mkdir(parents=True)
    (tmp_path / "R/smmk/python").symlink_to(sys.prefix)  # as if install_smmk() had made it
    message = in_r(f"invisible(reticulate::py_config()); {FAILURE}", RETICULATE_PYTHON=bare)
    assert f"already started {bare}" in message and "install_smmk" not in message
    cure = message.split("call ")[1].split(" before")[0]
    code = f"{cure}; invisible(reticulate::py_config()); cat(smmk::has_smmk())"
    assert in_r(code, RETICULATE_PYTHON=bare) == "TRUE"


def test_another_version_is_named(in_r):
    code = "reticulate::py_run_string(\"import smmk; smmk.__version__ = '0.0.1'\")"
    message = in_r(f"{code}; {FAILURE}")
    assert Path(sys.prefix).name in message and "has smmk 0.0.1" in message


@pytest.mark.parametrize(
    "setting", ["", 'RETICULATE_PYTHON = "managed",', 'RETICULATE_USE_MANAGED_VENV = "yes",']
)
def test_has_smmk_neither_downloads_nor_starts_a_python(in_r, bare, setting):
    code = f"""{NO_DOWNLOADS}
    Sys.setenv({setting} PATH = "{bare.parent}:/usr/bin:/bin")
    invisible(loadNamespace("reticulate"))
    before <- Sys.getenv()
    cat(smmk::has_smmk(), reticulate::py_available(), identical(Sys.getenv(), before))
    """
    assert in_r(code) == "FALSE FALSE TRUE"


def test_a_python_chosen_through_reticulate_is_used(in_r):
    choice = f'reticulate::use_python("{sys.executable}", required = TRUE)'
    assert in_r(f"{NO_DOWNLOADS}{choice}; cat(smmk::has_smmk())") == "TRUE"


def test_install_smmk_says_what_a_source_is(in_r):
    message = in_r("cat(tryCatch(smmk::install_smmk(), smmk_error = conditionMessage))")
    assert "is not a clone of smmk" in message
