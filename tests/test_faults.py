"""Divergence, silence, limits, signals and threads."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rkaf
from numpy.testing import assert_array_equal
from support import FILTERS, build, python, score, stream

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and signals")


@pytest.fixture
def threads():
    before = rkaf.get_num_threads()
    yield rkaf.set_num_threads
    rkaf.set_num_threads(before)


@pytest.mark.parametrize(
    "f",
    [
        rkaf.LMS(step_size=50),
        rkaf.KLMS(rkaf.Polynomial(3), step_size=5),
        rkaf.QKLMS(rkaf.Gaussian(1), step_size=50),
        rkaf.QKLMS(step_size=50),
        rkaf.QKLMSGU(rkaf.Gaussian(1), global_step_size=5),
        rkaf.QKAPA(rkaf.Gaussian(1), step_size=5),
    ],
    ids=repr,
)
def test_divergence_keeps_the_last_good_state(f):
    X, y = stream(3000)
    with pytest.raises(rkaf.DivergenceError) as caught:
        f.run(X, y)
    row, state = f.n_samples_seen_, f.to_bytes()
    assert f"at row {row}," in str(caught.value)
    assert np.isfinite(f.coef_).all()
    with pytest.raises(rkaf.DivergenceError):
        f.update(X[row], y[row])
    assert f.to_bytes() == state


def test_kap_reports_an_update_that_blew_up():
    """Two nearly equal inputs with far different targets call for an enormous step."""
    f = rkaf.KAP(rkaf.Linear(), regularization=0.0, coherence=1.0, memory=2)
    f.update([1e-5, 1e-5], 0.0)
    state = f.to_bytes()
    with pytest.raises(rkaf.DivergenceError, match="at row 0"):
        f.run([[1e-5, 1.001e-5]], [1e100])
    assert f.to_bytes() == state
    X, y = stream(20, 2)
    assert_array_equal(f.run(X, y), rkaf.from_bytes(state).run(X, y))


@pytest.mark.soak
@pytest.mark.parametrize("cls", FILTERS)
@pytest.mark.parametrize("level", [0.0, 0.7], ids=["silent", "identical"])
def test_a_long_monotony_does_no_harm(cls, level):
    """RKAF_MONOTONY sets its length."""
    n, (X, y) = int(os.environ.get("RKAF_MONOTONY", 100_000)), stream(1500, 2)
    options = {"max_centers": 30} if hasattr(cls, "max_centers") else {}
    for f in (cls(**options), build(cls, rkaf.Gaussian(0.7), **options)):
        fresh = score(f.run(X, y), y)
        f.reset().run(np.broadcast_to(level, (n, 2)), np.broadcast_to(level, n))
        assert score(f.run(X, y), y) < max(fresh + 6, -10)


@pytest.mark.parametrize(
    "call",
    [
        lambda: rkaf.QKLMS().run(np.zeros((1, 100_001)), [0]),
        lambda: rkaf.QKLMS().run([[0]], np.zeros((1, 100_001))),
        lambda: rkaf.RLS().run(np.zeros((1, 20_001)), [0]),
        lambda: rkaf.KRLS(max_centers=10**6),
        lambda: rkaf.QKLMS(max_centers=10**30),
        lambda: rkaf.KAP(memory=10**9),
        lambda: rkaf.MKNLMSCS([rkaf.Linear()] * 1025),
        lambda: rkaf.set_num_threads(0),
    ],
)
def test_sizes_past_the_limits_are_refused(call):
    with pytest.raises(ValueError, match="must"):
        call()


@linux
def test_running_out_of_memory_is_an_error_and_leaves_the_model_whole():
    printed = python("""
        import resource, numpy as np, rkaf
        X = np.random.default_rng(0).normal(size=(50, 40_000))
        f = rkaf.KLMS(rkaf.Gaussian(100.0)).fit(X, X[:, 0])
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + 150_000_000, -1))
        for call in (
            lambda: rkaf.KRLS(max_centers=20_000),
            lambda: rkaf.RLS().run(X[:, :20_000], X[:, 0]),
            lambda: rkaf.LMS().run(X, X),
            lambda: rkaf.QKLMS().predict(np.broadcast_to(0.0, (10**8, 1))),
            lambda: [f.run(X, X[:, 0]) for _ in range(1000)],
            lambda: [f.to_bytes() for _ in range(1000)],
        ):
            try:
                call()
            except MemoryError:
                print("refused")
        print(f.n_centers_ == f.n_samples_seen_ > 50, np.isfinite(f.predict_one(X[0])))
    """)
    assert printed.split() == ["refused"] * 6 + ["True"] * 2


@linux
@pytest.mark.parametrize("model", ["KLMS(rkaf.Gaussian(1.0))", "SWKRLS(max_centers=600)"])
def test_ctrl_c_stops_a_run_between_two_samples(model):
    """The timer is a Python thread, so this also needs the GIL to be released."""
    python(f"""
        import os, signal, threading, numpy as np, rkaf
        X, y = rkaf.datasets.embed(np.random.default_rng(0).normal(size=2_000_000), 8)
        f = rkaf.{model}
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            f.run(X, y)
        except KeyboardInterrupt:
            n = f.n_samples_seen_
        assert 0 < n < len(y)
        np.testing.assert_allclose(f.coef_, rkaf.{model}.fit(X[:n], y[:n]).coef_, atol=1e-9)
    """)


def test_a_progress_bar(capsys):
    X, y = stream()
    assert_array_equal(rkaf.QKLMS().run(X, y, progress=True), rkaf.QKLMS().run(X, y))
    assert "300/300" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("make", "features"),
    [
        (lambda: rkaf.KLMS(rkaf.Gaussian(1.0)), 5),
        (lambda: rkaf.KLMS(rkaf.Matern(1.0), max_centers=2000), 5),
        (lambda: rkaf.QKLMS(rkaf.Gaussian(0.01)), 2),
        (lambda: rkaf.QKLMS(max_centers=3000), 12),
        (lambda: rkaf.KNLMS(rkaf.Gaussian(2.0)), 40),
        (lambda: rkaf.MKNLMSBT([rkaf.Gaussian(3.0)], max_centers=900), 40),
    ],
)
def test_the_number_of_threads_changes_no_bit(make, features, threads):
    X, y = stream(5000, features)
    results = []
    for count in (1, 2, 5):
        threads(count)
        f = make()
        results.append((f.run(X, y).tobytes(), f.predict(X).tobytes(), f.to_bytes()))
    assert results[0] == results[1] == results[2]


@linux
def test_the_default_number_of_threads():
    code = "import rkaf; print(rkaf.get_num_threads())"
    assert python(code, OMP_NUM_THREADS="1") == "1"
    assert (
        python(
            "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); " + code, OMP_NUM_THREADS="8"
        )
        == "1"
    )


@linux
def test_a_forked_child_can_use_threads():
    python("""
        import os, numpy as np, rkaf
        rkaf.set_num_threads(2)
        X = np.random.default_rng(0).normal(size=(6000, 8))
        expected = rkaf.KLMS(rkaf.Gaussian(2.0)).run(X, X[:, 0])
        if not os.fork():
            os._exit(int((rkaf.KLMS(rkaf.Gaussian(2.0)).run(X, X[:, 0]) != expected).any()))
        assert os.wait()[1] == 0
    """)


@linux
def test_a_child_forked_during_a_run_gets_a_whole_model():
    python("""
        import os, signal, threading, time, numpy as np, rkaf
        X, y = rkaf.datasets.embed(np.random.default_rng(0).normal(size=100_000), 8)
        f = rkaf.KLMS(rkaf.Gaussian(1.0), max_centers=3000)

        def for_ever(call):
            while True:
                call()

        for call in (lambda: f.run(X, y), lambda: f.n_centers_):
            threading.Thread(target=for_ever, args=[call], daemon=True).start()
        for _ in range(5):
            time.sleep(0.02)
            if not os.fork():
                signal.alarm(20)
                copy = rkaf.from_bytes(f.to_bytes())
                os._exit(int((copy.run(X[:5000], y[:5000]) != f.run(X[:5000], y[:5000])).any()))
            assert os.wait()[1] == 0
        os._exit(0)
    """)


@linux
def test_a_fork_may_wait_for_a_lock_that_is_held_during_a_run():
    python("""
        import os, threading, time, numpy as np
        lock = threading.Lock()
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release)
        import rkaf
        X, y = rkaf.datasets.embed(np.random.default_rng(0).normal(size=300_000), 8)
        f = rkaf.KLMS(rkaf.Gaussian(1.0), max_centers=3000)

        def learn():
            with lock:
                f.run(X, y)

        threading.Thread(target=learn).start()
        time.sleep(0.02)
        if not os.fork():
            os._exit(f.n_samples_seen_ != len(y))
        assert os.wait()[1] == 0
    """)


def test_threads_can_share_a_filter():
    f, (X, y) = rkaf.KLMS(rkaf.Gaussian(1.0), max_centers=3000), stream(4000, 10)

    def work(_):
        f.run(X, y)
        for x, target in zip(X[:200], y):
            f.update(x, target)
        return np.isfinite(f.predict(X)).all() and rkaf.from_bytes(f.to_bytes()).n_centers_ == len(f.centers_)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(8)))
    assert f.n_samples_seen_ == 8 * 4200


def test_importing_needs_only_numpy():
    loaded = python("import sys, rkaf; print(*sys.modules)").split()
    assert not {"sklearn", "pandas", "river", "matplotlib", "tqdm", "polars", "pyspark", "scipy"} & set(
        loaded
    )
