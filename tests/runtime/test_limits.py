import subprocess
import sys

import pytest

UNDER_A_CAP = """
import resource, numpy as np, smmk
from scipy import sparse
from smmk import *
X, y = np.zeros((60_000, 2, 2)), np.arange(60_000) % 2
subjects = [f"id{k // 4}" for k in range(60_000)]
fixed = dict(rank=1, lam=1, loss="logistic")
level, corners = dict(fixed, H=2, directions="separate"), ([0, 99_999], [1, 90_000], [0, 1])
wide = ProbabilityMatrix(**level).fit(corners, shape=(10**5, 10**5))
open("huge", "wb").truncate(5 * 2**30)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**29, used + 2**29))
for request in [
    lambda: LevelSetClassifier(H=10**9).fit(X, y),
    lambda: LevelSetClassifier(rank=10**9).fit(X, y),
    lambda: LevelSetClassifier(lam=range(1, 10**9)).fit(X, y),
    lambda: LevelSetClassifier(lam=range(1, 999), H=range(2, 999)).fit(X, y),
    lambda: MatrixClassifier(kernel=MatrixKernel(n_landmarks=None)).fit(X, y),
    lambda: MatrixClassifier(**fixed, kernel=MatrixKernel(n_landmarks=10**9)).fit(X, y),
    lambda: ProbabilityMatrix(unstored="zero").fit(sparse.eye(10**6)),
    lambda: ProbabilityMatrix(**level | {"rank": 5000}).fit(corners, shape=(10**5, 10**5)),
    lambda: MatrixClassifier(**fixed).fit(X, y, covariates=subjects),
    lambda: wide.probability_,
    lambda: wide.coef_,
    lambda: smmk.load("huge"),
]:
    try:
        request()
    except ValueError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is set the Linux way")
def test_requests_past_a_limit_are_refused_under_a_memory_cap(tmp_path):
    result = subprocess.run(
        [sys.executable, "-c", UNDER_A_CAP],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=300,
    )
    messages = result.stdout.splitlines()
    assert len(messages) == 12, result.stderr
    assert all("limit" in message or "from" in message for message in messages)
    assert "GB" in messages[4] and "n_landmarks" in messages[4]
