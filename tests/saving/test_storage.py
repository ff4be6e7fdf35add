import datetime
import json
import os
import pickle
import shutil
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from examples import MAKERS, SAVED, X, covariates, example, labels, output, score
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import FIXED, PUBLISHED
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold

import smmk
from smmk.saving.schema import FORMAT_VERSION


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
def test_files_of_every_released_format_open(kind, tmp_path):
    paths = list(SAVED.glob(f"{kind}-v*.smmk"))
    since = {"signals": 2, "smooth": 2, "posterior": 2, "raw": 3}.get(kind, 1)
    assert len(paths) == FORMAT_VERSION - since + 1
    for path in paths:
        model = smmk.load(path)
        np.testing.assert_allclose(output(model), np.load(path.with_suffix(".npy")), atol=1e-8)
        # The layout of a summary may change, but not what it says of the fit.
        then = set(path.with_suffix(".txt").read_text().split())
        if kind == "posterior":
            said = model.cv_results_.cv_loss
        else:
            said = [base.lam for base in model.state_.models[0].base_models[:3]]
        assert {f"{value:.4g}" for value in said} <= then
        for table in model.summary().tables:
            if "Leading entries" in table and not model.state_.symmetric:
                assert table["estimate"].iloc[0] in then
        model.save(tmp_path / "again")
        assert smmk.load(tmp_path / "again").summary().as_text() == model.summary().as_text()


def test_a_migrated_model_keeps_its_inference_and_gives_it_again():
    model = smmk.load(SAVED / "separate-v1.smmk")
    old = model.inference_
    assert old["bootstrap"].to_frame().frequency.between(0, 1).all()
    assert model.permutation_test(X, labels).p_value <= old["permutation_test"].p_value == 0.05
    before, after = old["cross_validation"].scores, model.cross_validate(X, labels).scores
    np.testing.assert_allclose(after.estimate[before.index], before.estimate)
    classes, y = smmk.load(SAVED / "joint-v1.smmk"), np.digitize(score, [-0.5, 0.5])
    assert classes.bootstrap(X, y, covariates=covariates, n_resamples=3).row_frequency.shape == (
        3,
        4,
    )
    found = classes.intervals(X, y, covariates=covariates)
    np.testing.assert_allclose(found.prediction, classes.predict_proba(X, covariates))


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
        ({"content": 1, "version": 2}, "no smmk estimator"),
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


LABELS = [
    pd.period_range("2020", periods=6, freq="M"),
    pd.date_range("2020", periods=6, tz="Europe/Paris"),
    pd.date_range("2020", periods=6, tz=datetime.timezone(datetime.timedelta(hours=-3.5))),
    pd.Index(pd.date_range("2020", periods=6).date),
    pd.timedelta_range("1h", periods=6),
    pd.interval_range(0, 6),
    pd.CategoricalIndex([5, 3, 1, 0, 2, 4], ordered=True),
    pd.Index([Decimal(k) / 10 for k in range(6)]),
    pd.Index([7, 8, 9, 1, 2, 3], dtype="Int64", name="id"),
    pd.Index([b"a", b"b", 3, "d", 2.5, (1, 2)]),
    pd.MultiIndex.from_product([[3, 1], pd.period_range("2020", periods=3)], names=["a", "b"]),
]


@pytest.mark.parametrize("index", LABELS, ids=lambda index: str(index.dtype))
def test_labels_of_any_type_survive(index, tmp_path):
    Y = pd.DataFrame(np.tri(6, 8), index)
    model = smmk.ProbabilityMatrix(**PUBLISHED | {"lam": 1e-3}).fit(Y)
    model.save(tmp_path / "model")
    loaded = smmk.load(tmp_path / "model")
    restored = loaded.probability_.index
    assert restored.equals(index) and (restored.dtype, restored.names) == (index.dtype, index.names)
    np.testing.assert_array_equal(loaded.predict_proba(index[::-1], 2), model.probability_[2][::-1])


@pytest.mark.parametrize("classes", [*LABELS[:6], np.array(list("abcdef"), "T")], ids=type)
def test_classes_of_any_type_survive(classes, tmp_path):
    y = classes[np.arange(60) % 3]
    model = smmk.MatrixClassifier(**FIXED).fit(X, y)
    model.save(tmp_path / "model")
    assert list(smmk.load(tmp_path / "model").predict(X)) == list(model.predict(X))


def test_saving_keeps_a_file_private(tmp_path):
    (tmp_path / "model").touch(0o640)
    example("separate").save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_mode & 0o777 == 0o640


def test_a_read_only_file_is_not_replaced(tmp_path):
    (tmp_path / "model").touch(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        example("separate").save(tmp_path / "model")
    assert not (tmp_path / "model").read_bytes()


def test_a_group_that_cannot_be_kept_gives_no_one_more_access(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    def stat(path, real=Path.stat, **options):
        fields = list(real(path, **options))
        fields[5] += path.name == "model"  # the group
        return os.stat_result(fields)

    (tmp_path / "model").touch(0o640)
    monkeypatch.setattr(shutil, "chown", refuse)
    monkeypatch.setattr(Path, "stat", stat)
    example("separate").save(tmp_path / "model")
    assert smmk.load(tmp_path / "model") and os.stat(tmp_path / "model").st_mode & 0o777 == 0o600


def test_a_kernel_model_shares_only_what_it_predicts_with(data, tmp_path):
    kernel = smmk.MatrixKernel("rbf", None, n_landmarks=5)
    model = smmk.MatrixClassifier(**FIXED, kernel=kernel, random_state=0).fit(data.X, data.y)
    model.save(tmp_path / "model")
    for shared in ((tmp_path / "model").read_bytes(), pickle.dumps(model)):
        assert not any(matrix.tobytes() in shared for matrix in data.X)
    loaded = smmk.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.row_importances_, model.row_importances_)
    assert "landmarks: share it as you would the data" in " ".join(str(loaded.summary()).split())
