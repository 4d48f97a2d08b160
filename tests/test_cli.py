"""The command line, on files as people really save them."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from rkaf.cli import main

DAYS = pd.date_range("2024-01-01", periods=90, name="Date")
rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {"Sales": 1000 + 200 * np.sin(np.arange(90) * 2 * np.pi / 7), "Heat": rng.normal(size=90)}, DAYS
).round(2)
CLEAN = FRAME.to_csv(lineterminator="\n")
LINES = CLEAN.splitlines(keepends=True)


@pytest.fixture
def rkaf(tmp_path, capsys, monkeypatch):
    """Run a command on a file with this content; give its status and what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(content, *arguments, command="forecast"):
        (tmp_path / "input").write_bytes(content if isinstance(content, bytes) else content.encode())
        status = main([command, "input", *arguments])
        return status, *capsys.readouterr()

    return run


SAME = {
    "semicolons and decimal commas": FRAME.to_csv(sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(decimal=","),
    "thousands": FRAME.to_csv(float_format="{:,.2f}".format),
    "tabs": FRAME.to_csv(sep="\t"),
    "aligned columns": FRAME.reset_index().to_string(index=False),
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "title": "Shop report, 2024\nExported 3 April 2024,,\n\n" + CLEAN,
    "units": "".join([LINES[0], "day,EUR,degrees\n", *LINES[1:]]),
    "empty rows": "".join([*LINES[:9], "\n", ",,\n", *LINES[9:], ",,\n\n"]),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "letter case and spaces": CLEAN.replace("Sales", " SALES ").replace(",", ", "),
    "reverse order": FRAME[::-1].to_csv(),
    "parquet": FRAME.to_parquet(),
    **{
        form: FRAME.to_csv(date_format=form)
        for form in ("%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%d %b %Y", "%B %d, %Y", "%Y/%m/%d")
    },
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
@pytest.mark.parametrize(
    ("command", "options"),
    [("forecast", ["--column", "sales"]), ("learn", ["--target", "sales", "--output", "-"])],
)
def test_a_file_saved_otherwise_gives_the_clean_files_result(rkaf, content, command, options):
    (status, out, err), (_, expected, _) = (
        rkaf(text, *options, command=command) for text in (content, CLEAN)
    )
    assert status == 0, err
    skip = command == "learn"  # its first column is the line in the file
    assert [row.split(",")[skip:] for row in out.splitlines()] == [
        row.split(",")[skip:] for row in expected.splitlines()
    ]


def test_the_forecast_its_backtest_and_its_plot(rkaf, tmp_path):
    _, out, err = rkaf(CLEAN, "--column", "2", "--horizon", "7", "--plot", "plot.png", "--progress")
    result = pd.read_csv(io.StringIO(out), index_col="time")
    assert result.index[0] == "2024-03-31"
    np.testing.assert_allclose(result.forecast, FRAME.Sales[-7:], atol=0.5)
    assert all(word in err for word in ("rkaf", "last value", "last season", "Periods: 7", "100%"))
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_a_missing_date_and_an_empty_cell_are_the_same_gap(rkaf):
    dropped = rkaf("".join(LINES[:40] + LINES[41:]), "--column", "Sales")
    assert "1 missing" in dropped[2]
    for cell in ("", "NA"):
        assert (
            rkaf(CLEAN.replace(f"02-09,{FRAME.Sales.iloc[39]}", f"02-09,{cell}"), "--column", "Sales")
            == dropped
        )


def test_one_plain_column(rkaf):
    expected = rkaf(FRAME.Sales.to_csv(index=False, header=False))
    assert expected[1].splitlines()[1].startswith("90,")
    assert rkaf(FRAME.Sales.to_csv(index=False, sep=";", decimal=",")) == expected
    assert rkaf("A title\n\n" + FRAME.Sales.to_csv(index=False)) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no column of numbers"),
        (CLEAN.replace("Heat", "Wärme").encode("cp1252"), "--encoding"),
        (CLEAN.replace("Sales", "Other"), "no columns are called 'Sales'"),
        ("".join([*LINES, LINES[5]]), "line 92 repeats the time"),
        ("".join([*LINES[:9], "2024-01-09,broken,1\n", *LINES[10:]]), "line 10: 'broken'"),
        ("".join([*LINES[:9], "2024-13-09,1,1\n", *LINES[10:]]), "line 10: '2024-13-09'"),
        ("".join([*LINES[:9], "2024-01-09,1,5,1\n", *LINES[10:]]), "line 10 has more"),
        (CLEAN + "Total,90000,0\n", "total"),
        (FRAME[:12].to_csv(date_format="%d/%m/%Y"), "--dates"),
        ("Sales;n\n1.234;1\n2.345;2\n", "--decimal"),
        ("Sales\n1\n\n2\n3\n", "--empty-rows"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_what_cannot_be_read_is_named_in_one_line(rkaf, content, message):
    status, out, err = rkaf(content, "--column", "Sales")
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err


def test_resuming_equals_one_run(rkaf):
    rkaf("".join(LINES[:60]), "--column", "Sales", "--save", "model")
    _, out, err = rkaf(CLEAN, "--column", "Sales", "--resume", "model", "--save", "model")
    assert "Passing over 59 rows" in err
    assert (
        out == rkaf(CLEAN, "--column", "Sales")[1] == rkaf(CLEAN, "--column", "Sales", "--resume", "model")[1]
    )


def test_learning_resumes_with_columns_matched_by_name(rkaf):
    frame = FRAME.assign(Wind=np.arange(90) % 5).reset_index(drop=True)

    def learn(part, *arguments):
        out = rkaf(
            part.to_csv(index=False), "--target", "Sales", "--output", "-", *arguments, command="learn"
        )[1]
        return pd.read_csv(io.StringIO(out)).prediction.tolist()

    first = learn(frame[:50], "--save", "model")
    assert first + learn(frame[50:].iloc[:, ::-1].rename(columns=str.upper), "--resume", "model") == learn(
        frame
    )
    assert "needs a Forecaster" in rkaf(CLEAN, "--column", "Sales", "--resume", "model")[2]


def test_the_input_is_never_overwritten(rkaf, tmp_path):
    assert rkaf(CLEAN, "--column", "Sales", "--output", "./input")[0] == 1
    assert (tmp_path / "input").read_text() == CLEAN


def test_standard_input(rkaf):
    done = subprocess.run(
        [sys.executable, "-m", "rkaf", "forecast", "-", "--column", "Sales"],
        input=CLEAN,
        capture_output=True,
        text=True,
    )
    assert done.stdout == rkaf(CLEAN, "--column", "Sales")[1]
