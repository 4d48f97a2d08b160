"""Data sets, learning curves and the reproduction of the papers."""

import numpy as np
import pytest
import rkaf
from numpy.testing import assert_allclose, assert_array_equal
from rkaf import datasets
from rkaf.cli import main
from rkaf.experiments import Report, yukawa
from support import FILTERS, KERNEL_FILTERS, build, measured_series, stream


def test_embedding_does_not_copy():
    series = np.arange(10.0)
    X, y = datasets.embed(series, 3, horizon=2)
    assert np.shares_memory(X, series)
    assert np.shares_memory(y, series)
    assert (X[-1].tolist(), y[-1]) == ([5, 6, 7], 9)
    with pytest.raises(ValueError, match="at least 11"):
        datasets.embed(series, 10)


@pytest.mark.parametrize(
    "make",
    [
        datasets.static_function,
        datasets.lorenz,
        datasets.mackey_glass,
        datasets.channel,
        datasets.switching_series,
    ],
)
def test_generators_are_seeded(make):
    first, again, other = (
        np.column_stack(np.atleast_2d(r) if isinstance(r, np.ndarray) else r)
        for r in (make(50, noise=0.1, seed=seed) for seed in (1, 1, 2))
    )
    assert_array_equal(first, again)
    assert 50 in first.shape
    assert not np.array_equal(first, other)


def test_the_channel_carries_the_symbol_sent_two_steps_ago():
    X, symbols = datasets.channel(40, switch_at=20, noise=0)
    for rows, echo, sign in ((slice(1, 22), 0.5, 1), (slice(22, 40), 0.8, -1)):
        z = (symbols + echo * np.roll(symbols, 1))[rows]
        assert_allclose(X[rows, 2], sign * (z - 0.9 * z**2))


def test_mackey_glass_has_the_statistics_of_the_measured_file():
    ours, theirs = datasets.mackey_glass(5000), measured_series("mg30.dat")
    assert_allclose(
        np.percentile(ours, [1, 25, 50, 75, 99]), np.percentile(theirs, [1, 25, 50, 75, 99]), atol=0.02
    )


@pytest.mark.parametrize("cls", FILTERS)
def test_learning_curves_equal_a_plain_loop(cls):
    f = build(cls, rkaf.Gaussian(0.5), **({"max_centers": 20} if cls in KERNEL_FILTERS else {}))
    runs = [(*stream(80, 2, seed), *stream(11, 2, 100 + seed)) for seed in range(3)]
    supply = iter(runs)
    curve = rkaf.learning_curve(f, lambda _: next(supply), runs=3)
    assert f.n_samples_seen_ == 0

    def loop(X, y, X_test, y_test):
        f.reset()
        for x, target in zip(X, y):
            error = f.update(x, target) - target
            yield error**2, np.mean((f.predict(X_test) - y_test) ** 2), getattr(f, "n_centers_", 0)

    assert_allclose(np.transpose(curve), np.mean([list(loop(*run)) for run in runs], axis=0), atol=1e-10)


def test_learning_curves_are_seeded():
    def curve(seed):
        f = rkaf.QKLMS(rkaf.Gaussian(1))
        return rkaf.learning_curve(f, lambda rng: datasets.static_function(20, seed=rng), runs=40, seed=seed)

    assert curve(1).test_mse is None
    assert_array_equal(curve(1).train_mse, curve(1).train_mse)
    assert not np.array_equal(curve(1).train_mse, curve(2).train_mse)


def test_the_papers_orderings_hold(tmp_path, capsys):
    assert main(["reproduce", "--output", str(tmp_path), "--scale", "0.1"]) == 0
    printed = capsys.readouterr()
    assert len(list(tmp_path.glob("*.png"))) == 17
    assert "--laser" in printed.err
    assert (tmp_path / "claims.md").read_text(encoding="utf-8") == printed.out
    for claim in (
        "lies within the bounds",
        "falls to 1",
        "Static function: QKLMS is smallest",
        "far below 4000",
        "Lorenz: QKLMS is smallest",
        "Lorenz: QKLMS is best",
        "beats the global update",
        "Static channel",
        "Dynamic channel",
        "copes with a poor kernel",
        "the two are level",
        "less sensitive",
        "before the change",
        "win after the change",
    ):
        (row,) = (line for line in printed.out.splitlines() if claim in line)
        assert row.endswith("| yes |"), row


def test_the_laser_orderings_hold(tmp_path):
    report = Report(tmp_path)
    yukawa.laser(report, measured_series("santafe.dat"))
    assert [claim.verdict for claim in report.claims[:2]] == ["yes", "yes"]
