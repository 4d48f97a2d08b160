"""`rkaf identify`."""

import io
import re

import numpy as np
import pandas as pd
import pytest
import rkaf
from rkaf.cli import main

DRIVE = np.random.default_rng(0).uniform(-2, 2, 600).round(3)
FRAME = pd.DataFrame(
    {"Drive": DRIVE, "Speed": np.convolve(np.tanh(2 * DRIVE), 0.6 ** np.arange(30))[:600].round(3)},
    pd.date_range("2026-01-01", periods=600, freq="s", name="Time"),
)


@pytest.fixture
def identify(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, *arguments):
        (tmp_path / "plant.csv").write_text(text)
        status = main(
            ["identify", "plant.csv", "--input", "drive", "--target", "speed", "--lags", "1", "1", *arguments]
        )
        return status, *capsys.readouterr()

    return run


def errors(report):
    return [float(re.search(rf"{name} +(\S+)\n", report)[1]) for name in ("rkaf", "linear")]


def test_it_simulates_beside_a_linear_model_plots_and_saves(identify, tmp_path):
    status, out, report = identify(
        FRAME.to_csv(), "--output", "-", "--plot", "plant.png", "--save", "plant.rkaf"
    )
    result, (ours, linear) = pd.read_csv(io.StringIO(out), index_col="line"), errors(report)
    assert status == 0
    assert ours < linear / 10
    assert result.measured_1.tolist() == FRAME.Speed.iloc[result.index - 2].tolist()
    assert np.sqrt(np.mean((result.simulated_1 - result.measured_1) ** 2)) == pytest.approx(ours, rel=1e-3)
    assert (tmp_path / "plant.png").read_bytes().startswith(b"\x89PNG")
    plant = rkaf.load("plant.rkaf")
    assert plant.n_samples_seen_ == 600
    assert plant.simulate(FRAME[["Drive"]], FRAME.Speed[:5]).shape == (600,)


def test_the_form_and_the_order_of_the_file_make_no_difference(identify):
    assert errors(identify(FRAME[::-1].to_csv(sep=";", decimal=","))[2]) == errors(
        identify(FRAME.to_csv())[2]
    )


def test_lags_do_not_reach_over_a_gap(identify):
    gappy = FRAME.drop(FRAME.index[200:230])
    gappy.iloc[350, 1] = np.nan
    status, _, report = identify(gappy.to_csv())
    assert status == 0
    assert "3 records" in report
    assert "1 rows that are empty or between gaps, the first at line 352" in report
    assert errors(report)[0] < 0.01


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        (FRAME.assign(Drive=1).to_csv(), [], "'Drive' is constant"),
        (FRAME[:20].to_csv(), [], "too short"),
        (FRAME.iloc[[0, *range(600)]].to_csv(), [], "repeats a time"),
        (FRAME.to_csv(), ["--holdout", "1"], "--holdout"),
        (FRAME.to_csv(), ["--target", "drive"], "named twice"),
        (FRAME.to_csv(), ["--save", "plant.csv"], "named twice"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_fault_is_named(identify, text, arguments, message):
    status, _, report = identify(text, *arguments)
    assert status == 1
    assert message in report
