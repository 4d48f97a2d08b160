"""Predictions that come from elsewhere: kafbox, and test vectors worked out apart from this code."""

import json

import numpy as np
import pytest
import rkaf
from numpy.testing import assert_allclose
from support import ROOT

GOLDEN = ROOT / "tests" / "golden"
CASES = [json.loads(line) for line in (GOLDEN / "cases.jsonl").read_text().splitlines()]
MODULES = pytest.mark.parametrize("module", [rkaf, rkaf.reference], ids=["rust", "reference"])


@MODULES
@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['filter']}-{case['stream']}")
def test_kafbox(case, module):
    parameters = dict(case["parameters"])
    if "kernel" in parameters:
        parameters["kernel"] = rkaf.Gaussian(parameters["kernel"]["Gaussian"])
    if "kernels" in parameters:
        parameters["kernels"] = [rkaf.Gaussian(kernel["Gaussian"]) for kernel in parameters["kernels"]]
    table = np.loadtxt(GOLDEN / case["stream"], delimiter=",", skiprows=1)
    f = getattr(module, case["filter"])(**parameters)
    assert_allclose(f.run(table[:, :-1], table[:, -1]), case["predictions"], rtol=0, atol=case["tolerance"])
    assert getattr(f, "n_centers_", None) == case["n_centers"]


ONE, TWO = rkaf.Gaussian(1), [rkaf.Gaussian(1), rkaf.Gaussian(0.5)]
VECTORS = [
    ("KLMS", ONE, {}, "0.30326533 -0.00726152 -0.27271605 0.15628098 -0.11053267", "123456"),
    (
        "QKLMS",
        ONE,
        {"quantization": 0.5},
        "0.30326533 -0.00726152 -0.29324236 0.13761393 -0.15014421",
        "122333",
    ),
    (
        "QKLMSGU",
        ONE,
        {"quantization": 0.5, "global_step_size": 0.1},
        "0.30326533 -0.00726152 -0.29768960 -0.00831325 -0.19183003",
        "122333",
    ),
    (
        "NCKLMS",
        ONE,
        {"distance_threshold": 0.5, "error_threshold": 0.3},
        "0.30326533 -0.00726152 -0.32756755 -0.08064255 -0.15424583",
        "122344",
    ),
    (
        "SCKLMS",
        ONE,
        {"regularization": 0.1, "abnormal_threshold": 3, "redundant_threshold": 0},
        "0.30326533 -0.00726152 -0.32756755 -0.13381536 -0.40266735",
        "122222",
    ),
    (
        "KNLMS",
        ONE,
        {"coherence": 0.8, "regularization": 0.01},
        "0.30026270 -0.15371841 -0.13118909 0.14129525 0.00606009",
        "122333",
    ),
    (
        "MKNLMSCS",
        TWO,
        {"coherence": 0.8, "regularization": 0.01},
        "0.18454377 0.01898410 -0.10655159 0.09896260 -0.14712833",
        "122333",
    ),
    (
        "MKNLMSBT",
        TWO,
        {"tolerance": 0.05, "penalty": 0.1, "norm_threshold": 0.1, "small_weight": 0.01},
        "0.14996424 0.00007324 -0.10018133 -0.00924782 -0.19471034",
        "123222",
    ),
]


@MODULES
@pytest.mark.parametrize(
    ("name", "kernel", "options", "guesses", "sizes"), VECTORS, ids=[v[0] for v in VECTORS]
)
def test_vectors(name, kernel, options, guesses, sizes, module):
    f = getattr(module, name)(kernel, step_size=0.5, **options)
    samples = zip([0, 1, 0.25, 2, 0.5, 1.25], [1, -1, 0.5, 0, 0.25, -0.5])
    for (u, d), guess, size in zip(samples, ["0", *guesses.split()], sizes):
        assert f.update([u], d) == pytest.approx(float(guess), abs=2e-8)
        assert f.n_centers_ == int(size)


@pytest.mark.parametrize(
    ("kernel", "value"),
    [
        (rkaf.Gaussian(2), np.exp(-25 / 8)),
        (rkaf.Gaussian([3, 2]), np.exp(-2.5)),
        (rkaf.Laplacian(2), np.exp(-2.5)),
        (rkaf.Matern(5 * 3**0.5, 1.5), 2 / np.e),
        (rkaf.Matern(5 * 5**0.5, 2.5), 7 / 3 / np.e),
        (rkaf.Polynomial(3, 1), 10**3),
        (rkaf.Linear(), 9),
    ],
)
def test_kernels(kernel, value):
    assert kernel([[1, 1]], [[4, 5]])[0, 0] == pytest.approx(value, rel=1e-14)
