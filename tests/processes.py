"""Running R and Python in processes of their own. With CI set, no test that does so may skip."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def run(*command, cwd=None, **variables):
    environment = (
        os.environ
        | {"RETICULATE_PYTHON": sys.executable}
        | {k: str(v) for k, v in variables.items()}
    )
    result = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=280
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def needs(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"left out, for lack of {what}")


def needs_rpy2():
    needs_r()
    is_recent = run("Rscript", "-e", "cat(getRversion() >= '4.5')") == "TRUE"
    needs(is_recent and find_spec("rpy2"), "rpy2 and R 4.5")


def needs_r(*packages):
    needs(shutil.which("Rscript"), "R")
    installed = run("Rscript", "-e", "cat(.packages(all.available = TRUE))").split()
    needs(set(packages) <= set(installed), f"the R packages {', '.join(packages)}")
