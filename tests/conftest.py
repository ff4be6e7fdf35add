import matplotlib
import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from processes import ROOT, needs_r, run

from smmk.datasets import make_low_rank

collect_ignore = ["through_rpy2.py"]  # test_r_from_python.py runs it in a process of its own

matplotlib.use("Agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def seeded():
    """An estimator without a random_state draws its seed from here."""
    np.random.seed(0)  # noqa: NPY002


@pytest.fixture(scope="session")
def data():
    """Read-only, so that any test also shows that the caller's arrays are left alone."""
    data = make_low_rank(150, (6, 4), rank=2, random_state=0)
    data.X.flags.writeable = data.y.flags.writeable = False
    return data


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    """An R library that holds the checkout's package."""
    needs_r("reticulate")
    path = tmp_path_factory.mktemp("library")
    run("R", "CMD", "INSTALL", f"--library={path}", ROOT / "R")
    return path
