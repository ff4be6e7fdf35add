import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from examples import MAKERS, SAVED, X, example, labels, output
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import FIXED
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold

import smmk


@pytest.mark.parametrize("kind", MAKERS)
def test_round_trips(kind, tmp_path):
    model = example(kind)
    model.save(tmp_path / "model")
    for copy in (smmk.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(output(copy), output(model))
        pd.testing.assert_frame_equal(copy.cv_results_, model.cv_results_)
        assert copy.get_params() == model.get_params()
        assert copy.summary().as_text() == model.summary().as_text()


@pytest.mark.parametrize("kind", MAKERS)
def test_files_of_every_released_format_open(kind):
    paths = list(SAVED.glob(f"{kind}-v*.smmk"))
    assert len(paths) == smmk.storage.FORMAT_VERSION
    for path in paths:
        model = smmk.load(path)
        np.testing.assert_allclose(output(model), np.load(path.with_suffix(".npy")), atol=1e-10)
        assert type(model).__name__ in model.summary().as_text()


@settings(max_examples=300)
@given(where=st.floats(0, 1, exclude_max=True), bits=st.integers(0, 255))
def test_damage_is_reported_or_harmless(where, bits, tmp_path):
    original = SAVED / "separate-v1.smmk"
    content = bytearray(original.read_bytes())
    position = int(where * len(content))
    content[position] ^= bits
    (tmp_path / "damaged").write_bytes(content if bits else content[:position])
    try:
        model = smmk.load(tmp_path / "damaged")
    except ValueError as error:
        assert "damaged" in str(error)
    else:
        np.testing.assert_array_equal(output(model), output(smmk.load(original)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "newer smmk"),
        ({"format": "other"}, "not a saved smmk model"),
        ({"content": ["record", "Popen", {}]}, "damaged"),
        ({"content": ["array", "|O", [1], 0]}, "damaged"),
        ({"content": ["array", "<f8", [10**12], 0]}, "damaged"),
        ({"content": 1}, "no smmk estimator"),
    ],
)
def test_foreign_and_newer_files(change, message, tmp_path):
    with (
        zipfile.ZipFile(SAVED / "separate-v1.smmk") as old,
        zipfile.ZipFile(tmp_path / "new", "w") as new,
    ):
        new.writestr("model.json", json.dumps(json.loads(old.read("model.json")) | change))
        new.writestr("arrays.bin", old.read("arrays.bin"))
    with pytest.raises(ValueError, match=message):
        smmk.load(tmp_path / "new")


def test_a_failed_save_leaves_the_old_file(tmp_path):
    (tmp_path / "model").write_text("old")
    with pytest.raises(TypeError, match="never code"):
        smmk.MatrixClassifier(**FIXED, kernel=rbf_kernel).fit(X, labels).save(tmp_path / "model")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_splitter_does_not_stop_a_save(tmp_path):
    model = smmk.MatrixClassifier(**FIXED | {"lam": [0.1, 1]}, cv=KFold(3)).fit(X, labels)
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(smmk.load(tmp_path / "model").coef_, model.coef_)
