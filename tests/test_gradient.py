"""`gradient`, against finite differences of `predict`."""

import numpy as np
import pytest
import rkaf
from numpy.testing import assert_allclose
from support import FILTERS, KERNEL_FILTERS, fields, stream

KERNELS = [
    rkaf.Gaussian(0.7),
    rkaf.Gaussian([0.5, 1.0, 2.0]),
    rkaf.Matern(1.0, 1.5),
    rkaf.Matern(1.0, 2.5),
    rkaf.Polynomial(3, 1.0),
    rkaf.Linear(),
]


def differences(f, X, directions, step=1e-5):
    return np.stack(
        [(f.predict(X + step * d) - f.predict(X - step * d)) / (2 * step) for d in directions], -1
    )


def check(f, X):
    expected = differences(f, X, np.eye(X.shape[1]))
    assert abs(expected).max() > 0
    assert_allclose(f.gradient(X), expected, rtol=0, atol=1e-4 * abs(expected).max())


@pytest.mark.parametrize("cls", [cls for cls in FILTERS if cls is not rkaf.AutoFilter])
def test_every_filter_under_its_defaults_in_the_users_units(cls):
    X, y = stream(400)
    X = X * [1, 3, 0.2] + [0, 5, 1]
    check(cls().fit(X, 20 * y + 7), X[:40])


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_every_smooth_kernel_with_several_outputs(kernel):
    X, y = stream(205)
    check(rkaf.KNLMS(kernel).fit(X, np.c_[y, y**2]), X[:40])


def test_mixed_kernels_and_widths_in_a_ratio_of_two():
    X, y = stream(200)
    check(rkaf.MKNLMSCS([rkaf.Gaussian(1.0), rkaf.Gaussian(0.5), *KERNELS[1:]]).fit(X, y), X[:40])


def test_centres_in_a_tree():
    X, y = stream(6000, 2)
    f = rkaf.QKLMS(rkaf.Gaussian(0.01)).fit(X, y)
    assert f.uses_tree_
    check(f, X[:600])


def test_complex_features_have_a_slope_for_each_part():
    X, y = stream(200, 4)
    X = X.view(complex)
    f = rkaf.KRLS().fit(X, y * (1 + 2j) + X[:, 0])
    expected = np.stack([differences(f, X[:9], part * np.eye(2)) for part in (1, 1j)], -1)
    assert_allclose(f.gradient(X[:9]), expected, atol=1e-4)


def test_the_earlier_model_gives_the_slopes_where_it_predicts():
    X, y = stream(2000, 2)
    f = rkaf.QKLMS().fit(X, y).partial_fit(X + 100, 50 - 9 * y)
    assert f.score(X, y) > 0.9
    check(f, np.r_[X[:20], X[:20] + 100])


def test_what_is_not_smooth_says_so():
    X, y = stream(50)
    cls = next(cls for cls in KERNEL_FILTERS if "kernel" in fields(cls))
    for f, name in ((rkaf.AutoFilter(), "AutoFilter"), (cls(rkaf.Laplacian(1.0)), "Laplacian")):
        with pytest.raises(ValueError, match=name):
            f.fit(X, y).gradient(X)


def test_nothing_learned_has_no_slope():
    assert rkaf.QKLMS().gradient(np.ones((2, 3))).tolist() == [[0, 0, 0]] * 2
