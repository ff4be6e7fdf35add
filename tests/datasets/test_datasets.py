import numpy as np

from smmk import datasets


def test_bundled_data_match_their_sources():
    serology = datasets.load_covid_serology(as_frames=True)
    assert len(serology.X) == 270 and serology.y.sum() == 74
    assert serology.X[0].shape == (6, 11) and serology.X[0].columns[0] == "IgG1"
    X, y = datasets.load_landsat(subset="train", return_X_y=True)
    assert X.shape == (4435, 4, 9) and (y == "red soil").sum() == 1072
    assert X[0, :, 0].tolist() == [92, 115, 120, 94]
    senate = datasets.load_senate()
    assert senate.Y.shape == (102, 645) and senate.party["OBAMA (D IL)"] == "D"
    assert senate.Y["1-2"].iloc[1:].sum() >= 85


def test_generators_return_their_truth():
    data = datasets.make_low_rank(20_000, (5, 4), 2, "skewed", random_state=0)
    assert np.linalg.matrix_rank(data.B) == 2
    assert abs(np.mean((data.y - data.p) * data.score)) < 0.01
    np.testing.assert_array_equal(datasets.make_low_rank(5, (5, 4), 2, random_state=0).B, data.B)
    turning = datasets.make_turning(100, (5, 4), random_state=0)
    z1, z2 = np.einsum("kst,nst->kn", turning.B, turning.X)
    np.testing.assert_allclose(turning.p, np.arctan2(z2, -z1) / np.pi)
