"""Files that are damaged, foreign or hostile, and saves that fail."""

import itertools
import os
import pickle

import numpy as np
import pytest
import rkaf
from documents import sealed
from numpy.testing import assert_array_equal
from support import FILTERS, build, python, stream

unix = pytest.mark.skipif(os.name != "posix", reason="needs resource limits and links")


@pytest.fixture(scope="module")
def saved():
    return rkaf.QKLMS().fit(*stream(20)).to_bytes()


def test_the_container_is_as_documented(saved):
    assert saved.startswith(b"RKAF\r\n\x1a\n\x02\0\0\0")
    assert sealed(saved[:-4]) == saved


def test_every_truncation_and_flipped_bit_is_caught(saved):
    for end in range(len(saved)):
        with pytest.raises(ValueError, match="truncated"):
            rkaf.from_bytes(saved[:end])
        with pytest.raises(ValueError, match="saved"):
            rkaf.from_bytes(saved[:end] + bytes([saved[end] ^ 1 << end % 8]) + saved[end + 1 :])


def test_other_files_are_named(saved, tmp_path):
    for data, message in (
        (pickle.dumps(rkaf.QKLMS()), "not a saved rkaf model"),
        (saved[:8] + b"\x03" + saved[9:], "version 3, newer"),
        (sealed(saved[:8] + b"\x00" + saved[9:-4]), "corrupt"),
        (sealed(saved[:-4] + b"\xc0"), "corrupt"),
        (saved + b"\n", "corrupt"),
        (saved[:12] + b"\xff" * 8 + saved[20:], "truncated"),
        (sealed(saved[:20] + b"\x81\xa5Model\xdd\xff\xff\xff\xff"), "corrupt"),
        (sealed(saved[:20] + b"\x81\xa5Model\x81\xa1?" + b"\x91" * 100_000), "corrupt"),
    ):
        (tmp_path / "file").write_bytes(data)
        with pytest.raises(ValueError, match=message):
            rkaf.load(tmp_path / "file")
    with pytest.raises(FileNotFoundError, match="absent"):
        rkaf.load(tmp_path / "absent")


def test_a_bounded_tree_resumes_bit_for_bit():
    X, y = stream(9000, 2)
    X[:, 0] += np.linspace(0, 6, 9000)
    f = rkaf.QKAPA(rkaf.Gaussian(0.01), max_centers=2000).fit(X[:6000], y[:6000])
    loaded = rkaf.from_bytes(f.to_bytes())
    assert loaded.uses_tree_
    assert_array_equal(loaded.run(X[6000:], y[6000:]), f.run(X[6000:], y[6000:]))
    assert loaded.to_bytes() == f.to_bytes()


@unix
@pytest.mark.parametrize("ending", ["SIG_IGN", "SIG_DFL"], ids=["full disk", "killed"])
def test_a_save_that_fails_leaves_the_old_file(ending, saved, tmp_path):
    """A limit on file size stops the write halfway: with an error, or with a fatal signal."""
    (path := tmp_path / "model").write_bytes(saved)
    status = python(f"""
        import os, resource, signal, rkaf
        f = rkaf.QKLMS().fit(*rkaf.datasets.static_function(1000))
        if not os.fork():
            signal.signal(signal.SIGXFSZ, signal.{ending})
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
            try:
                f.save({str(path)!r})
            except OSError:
                os._exit(3)
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """)
    assert path.read_bytes() == saved
    if ending == "SIG_IGN":
        assert (status, list(tmp_path.iterdir())) == ("3", [path])
    else:
        assert int(status) < 0


@unix
def test_saving_keeps_links_and_permissions(tmp_path):
    (target := tmp_path / "target").touch(0o640)
    (link := tmp_path / "link").symlink_to(target)
    rkaf.QKLMS().save(link)
    assert link.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o640
    assert isinstance(rkaf.load(target), rkaf.QKLMS)


def test_a_copy_runs_the_settings_that_it_shows():
    series, forecaster = np.sin(np.arange(50)), rkaf.Forecaster(rkaf.NLMS(), lags=2)
    forecaster.filter.step_size = 0.1
    expected = rkaf.Forecaster(rkaf.NLMS(step_size=0.1), lags=2).run(series)
    assert_array_equal(pickle.loads(pickle.dumps(forecaster)).run(series), expected)


def awkward_streams(rng, n):
    """Columns that decay into the subnormal range, explode, jump between extremes or barely move."""
    t, noise = np.arange(n), rng.normal(size=n)
    return [
        1e-300 * np.exp(-2.0 * t),
        np.exp(-6.0 * t) * noise,
        np.minimum(np.exp(2.0 * t), 1e100),
        1e100 * np.sign(noise),
        10.0 ** rng.uniform(-320, 100, n) * np.sign(noise),
        np.where(t % 17, 0, 1e-304 * noise),
        1e100 * (1 - 2e-16 * (noise > 0)),
        noise,
    ]


def check_that_it_loads(model, learn):
    """Whether or not it diverges, the model saves, loads, and carries on as the original does."""

    def outcome(model, rows):
        try:
            return learn(model, rows).tolist()
        except rkaf.DivergenceError as error:
            return str(error)

    for rows in (slice(0, 3), slice(3, 40), slice(40, 110), slice(110, 150)):
        copy = rkaf.from_bytes(model.to_bytes())
        assert outcome(copy, rows) == outcome(model, rows)
        assert copy.to_bytes() == model.to_bytes()


@pytest.mark.parametrize("cls", FILTERS)
def test_whatever_a_filter_has_learned_loads(cls):
    """RKAF_FUZZ sets the number of rounds."""
    rng = np.random.default_rng(0)
    kernels = [None, rkaf.Gaussian(1e-100), rkaf.Matern(1e100), rkaf.Linear(), rkaf.Polynomial(64)]
    for _ in range(int(os.environ.get("RKAF_FUZZ", 300)) // 10):
        *X, y = rng.choice(awkward_streams(rng, 150), 3)
        kernel, options = rng.choice(kernels), {"max_centers": 9} if hasattr(cls, "max_centers") else {}
        model = build(cls, kernel, **options) if kernel else cls(**options)
        check_that_it_loads(model, lambda model, rows, X=X, y=y: model.run(np.transpose(X)[rows], y[rows]))


@pytest.mark.parametrize("cls", [rkaf.QKLMS, rkaf.KRLST])
def test_a_filter_that_has_learned_from_vanishing_columns_loads(cls):
    streams = awkward_streams(np.random.default_rng(0), 150)
    for X in itertools.product([streams[0], streams[5]], streams):
        check_that_it_loads(cls(), lambda model, rows, X=X: model.run(np.transpose(X)[rows], X[1][rows]))


@pytest.mark.parametrize("kind", range(8))
def test_whatever_a_forecaster_has_learned_loads(kind):
    streams = awkward_streams(np.random.default_rng(kind), 150)
    series, exog = streams[kind], streams[kind - 3]
    check_that_it_loads(rkaf.Forecaster(), lambda model, rows: model.run(series[rows]))
    for forecaster in (rkaf.Forecaster(rkaf.QKLMS()), rkaf.Forecaster(rkaf.LMS(), lags=2)):
        check_that_it_loads(forecaster, lambda model, rows: model.run(series[rows], exog[rows]))
