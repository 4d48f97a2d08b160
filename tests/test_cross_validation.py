"""Rust against the NumPy reference, on seeded random streams and parameters."""

import inspect

import numpy as np
import pytest
import rkaf
from numpy.testing import assert_allclose, assert_array_equal
from support import FILTERS, KERNEL_FILTERS, fields, python

TWINNED = [cls for cls in FILTERS if cls.__name__ != "AutoFilter"]
KINDS = ["gaussian", "per feature", "laplacian", "matern 1.5", "matern 2.5", "polynomial", "linear"]
RADIAL = KINDS[:5]


def kernel(kind, width, features, rng):
    return {
        "gaussian": rkaf.Gaussian(width),
        "per feature": rkaf.Gaussian(width * rng.uniform(0.5, 2, features)),
        "laplacian": rkaf.Laplacian(width),
        "matern 1.5": rkaf.Matern(width, 1.5),
        "matern 2.5": rkaf.Matern(width, 2.5),
        "polynomial": rkaf.Polynomial(int(rng.integers(1, 4)), rng.uniform(0, 0.5)),
        "linear": rkaf.Linear(),
    }[kind]


def draw_parameters(cls, kind, width, features, rng):
    uniform = rng.uniform
    others = [
        kernel(other, width * uniform(0.5, 2), features, rng) for other in rng.choice([kind, *RADIAL], 2)
    ]
    choices = {
        "kernel": kernel(kind, width, features, rng),
        "kernels": [kernel(kind, width, features, rng), rkaf.Gaussian(width / 2), *others][
            : rng.integers(1, 5)
        ],
        "step_size": uniform(0.05, 0.4),
        "quantization": width * uniform(0, 1.2),
        "global_step_size": uniform(0.001, 0.005),
        "distance_threshold": width * uniform(0, 1),
        "error_threshold": uniform(0, 0.2),
        "regularization": uniform(0.02, 0.3),
        "abnormal_threshold": uniform(3, 30),
        "redundant_threshold": uniform(-1.5, 0),
        "coherence": uniform(0.5, 0.98),
        "tolerance": uniform(0, 0.1),
        "penalty": uniform(0.001, 0.03),
        "norm_threshold": uniform(0, 0.02),
        "small_weight": uniform(0.001, 0.1),
        "memory": rng.integers(1, 4 if cls is rkaf.QKAPA else 12),
        "error_width": uniform(0.3, 2),
        "forgetting": uniform(0.98, 1),
        "ald_threshold": uniform(0.02, 0.2),
    }
    return {name: value for name, value in choices.items() if name in fields(cls)}


def agree(cls, parameters, X, y):
    # KRLST's jitter of 1e-6 gives both sides a condition number of about 1e8.
    tolerance = 1e-7 if cls is rkaf.KRLST else 1e-10
    twin = getattr(rkaf.reference, cls.__name__)(**parameters)
    batch, single = cls(**parameters), cls(**parameters)
    expected, queries = twin.run(X, y), X[::-7] + 0.01
    assert_allclose(batch.run(X, y), expected, rtol=0, atol=tolerance)
    assert_allclose([single.update(*sample) for sample in zip(X, y)], expected, rtol=0, atol=tolerance)
    for f in (batch, single):
        if cls in KERNEL_FILTERS:
            assert_array_equal(f.centers_, twin.centers_)
        assert_allclose(f.coef_, twin.coef_, rtol=1e-9, atol=1e-3 if cls is rkaf.KRLST else tolerance)
        assert_allclose(f.predict(queries), twin.predict(queries), rtol=0, atol=tolerance)
        assert_allclose(f.predict_one(queries[0]), twin.predict_one(queries[0]), rtol=0, atol=tolerance)
    return batch


def seeded(*keys):
    return np.random.default_rng(list(repr(keys).encode()))


def random_stream(n, features, rng):
    """Inputs in the unit ball, where kernels of the dot product stay tame."""
    X = rng.uniform(-1, 1, (n, features)) / features**0.5
    return X, np.sin(4 * X.sum(1)) + 0.05 * rng.normal(size=n)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("cls", TWINNED)
def test_every_kernel_and_dimension(cls, kind):
    rng = seeded(cls.__name__, kind)
    for features in (1, rng.integers(2, 8), rng.integers(8, 64), 64):
        agree(cls, draw_parameters(cls, kind, 0.6, features, rng), *random_stream(130, features, rng))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("cls", KERNEL_FILTERS)
def test_budgets(cls, kind):
    rng = seeded(cls.__name__, kind, "budget")
    for budget, features in ((1, 2), (8, 3), (rng.integers(9, 40), 4), (80, 60)):
        parameters = draw_parameters(cls, kind, 0.35, features, rng) | {"max_centers": budget}
        if "min_centers" in fields(cls) and budget != 8:
            parameters["min_centers"] = budget // 2
        assert agree(cls, parameters, *random_stream(170, features, rng)).n_centers_ <= budget


@pytest.mark.parametrize("n", [1, 7, 8, 9, 31, 32, 33, 63, 64, 65, 127, 128, 129, 511, 512, 513, 1025])
def test_sizes_around_the_vector_the_leaf_and_the_block(n):
    X, y = random_stream(n, 2, seeded(n))
    assert agree(rkaf.KLMS, {"kernel": rkaf.Gaussian(0.01 if n > 200 else 0.5)}, X, y).n_centers_ == n


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("cls", KERNEL_FILTERS)
def test_whole_numbers_with_ties(cls, offset):
    rng = seeded(cls.__name__, "ties")
    for features, size in ((1, 1.0), (2, 2.0), (3, 3**0.5), (10, 8.0)):
        X = rng.integers(0, 9, (250, features)) + offset
        parameters = draw_parameters(cls, "gaussian", 1.3, features, rng)
        parameters |= {name: size for name in ("quantization", "distance_threshold") if name in parameters}
        agree(cls, parameters, X, np.sin(X[:, 0] - offset) + 0.1 * rng.normal(size=250))


@pytest.mark.parametrize("budget", [None, 1100])
@pytest.mark.parametrize("kind", RADIAL)
@pytest.mark.parametrize("cls", [rkaf.QKLMS, rkaf.KNLMS])
def test_the_tree(cls, kind, budget):
    rng = seeded(cls.__name__, kind, "tree")
    X = 1e9 + rng.integers(0, 150, (2100, 2))
    # The quantization size exceeds the kernel's reach.
    width, options = (0.1, {"quantization": 2.0}) if cls is rkaf.QKLMS else (0.35, {"coherence": 0.5})
    parameters = {"kernel": kernel(kind, width, 2, rng), "max_centers": budget, **options}
    assert agree(cls, parameters, X, rng.normal(size=2100)).uses_tree_


@pytest.mark.parametrize("cls", TWINNED)
def test_several_complex_outputs(cls):
    rng = seeded(cls.__name__, "complex")
    X, y = random_stream(150, 4, rng)
    parameters = draw_parameters(cls, "gaussian", 0.5, 4, rng)
    parameters |= {"max_centers": 30} if cls in KERNEL_FILTERS else {}
    agree(cls, parameters, X.view(complex), np.c_[y + 1j * X[:, 0], 1j * y**2])


@pytest.mark.parametrize("cls", [rkaf.MKNLMSCS, rkaf.MKNLMSBT])
def test_contributions(cls):
    X, y = random_stream(100, 3, seeded("contributions"))
    kernels = [rkaf.Gaussian(0.5), rkaf.Linear(), rkaf.Gaussian([1, 2, 3]), rkaf.Polynomial(2)]
    f, twin = cls(kernels).fit(X, y), getattr(rkaf.reference, cls.__name__)(kernels).fit(X, y)
    assert_allclose(f.contributions(X), twin.contributions(X), atol=1e-10)
    assert_allclose(f.contributions(X).sum(1), f.predict(X), atol=1e-10)


@pytest.mark.parametrize(("features", "size"), [(1, 0), (2, 1), (2, 2**0.5), (3, 5), (20, 100)])
def test_quantizer(features, size):
    X = seeded("quantizer", features).integers(0, 80, (2000, features))
    fast, twin = rkaf.Quantizer(size), rkaf.reference.Quantizer(size)
    assert_array_equal(np.r_[fast.quantize(X[:700]), fast.quantize(X[700:])], twin.quantize(X))
    assert_array_equal(fast.centers_, twin.centers_)


@pytest.mark.parametrize("cls", [*TWINNED, rkaf.Quantizer])
def test_twins_have_the_same_signature(cls):
    def signature(owner):
        return {p.name: (p.kind, p.default) for p in inspect.signature(owner).parameters.values()}

    assert signature(cls) == signature(getattr(rkaf.reference, cls.__name__))


def test_the_level_asked_for_is_the_one_in_use():
    """`.ci/run` relies on this to run the tests on each instruction set."""
    for level in rkaf._native.simd_levels():
        assert python("import rkaf; print(rkaf.simd_level())", RKAF_SIMD=level) == level
