"""The command line, on files as people really save them."""

import gzip
import io
import json
import signal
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


def workbook(frame):
    frame.to_excel(data := io.BytesIO())
    return data.getvalue()


SAME = {
    "gzip": gzip.compress(CLEAN.encode()),
    "workbook": workbook(FRAME),
    "French thousands": FRAME.to_csv(
        sep=";", float_format=lambda v: f"{v:,.2f}".replace(",", "\xa0").replace(".", ",")
    ),
    "a date in three columns": FRAME.assign(Year=DAYS.year, Month=DAYS.month_name(), Day=DAYS.day).to_csv(
        index=False
    ),
    "comments": "".join([*LINES[:9], "# calibrated, again\n", *LINES[9:]]),
    "local midnights": FRAME.tz_localize("America/New_York").to_csv(),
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
        (FRAME[:28].to_csv(date_format="%y/%m/%d"), "--dates"),
        (CLEAN.replace("01-01,1000.0", "01-01,<0.5"), "line 2: '<0.5'"),
        ("Sales\tn\n980\t1\n1.020\t2\n", "--decimal"),
        (CLEAN.replace("2024-02-09", "2025-02-09"), "line 41: 2025-02-09"),
        (
            CLEAN.replace("2024-02-09,", '2024-02-09,"').replace("2024-02-20,", '2024-02-20,"'),
            "line 41 opens a quote",
        ),
        (pd.concat([FRAME.assign(shop=name) for name in "ab"]).to_csv(), "each 'shop', pass that as --key"),
        (gzip.compress(CLEAN.encode())[:99], "ended"),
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


MONTHS = pd.date_range("1960-01-01", periods=192, freq="MS")


@pytest.mark.parametrize(
    ("times", "following"),
    [
        *(
            (MONTHS.strftime(form), "1976-01-01")
            for form in ("%Y%m", "%b %Y", "%b-%y", "%Y-%m", "%m/%Y", "%m.%Y")
        ),
        *(
            (MONTHS[::3].to_period("Q").strftime(form), "1976-01-01")
            for form in ("%Y-Q%q", "%YQ%q", "Q%q %Y")
        ),
        (pd.date_range("2020-06-01", periods=40, freq="7D").strftime("%G-W%V"), "2021-03-08"),
        (
            pd.date_range("2026", periods=48, freq="h") + pd.to_timedelta(np.arange(48) % 3 - 1, "s"),
            "2026-01-03 00:00:00",
        ),
    ],
    ids=lambda value: str(value[0]),
)
def test_times_as_people_write_them(rkaf, times, following):
    status, out, err = rkaf(pd.DataFrame({"when": times, "y": np.arange(len(times)) % 4}).to_csv(index=False))
    assert status == 0, err
    assert out.splitlines()[1].startswith(following + ",")


def test_a_hash_begins_an_id_or_a_missing_value(rkaf):
    assert rkaf("y\n" + "1\n2\n#DIV/0!\n" * 9 + "1\n")[1].splitlines()[1].startswith("28,")
    tickets = "ticket,x,y\n" + "".join(f"#{i},{i % 7},{i % 5}\n" for i in range(50))
    assert len(rkaf(tickets, "--target", "y", "--output", "-", command="learn")[1].splitlines()) == 51


def test_a_quoted_cell_may_hold_commas_and_lines(rkaf):
    notes = ["," * 2000, "first line\nsecond line"] + [""] * 88
    content = FRAME.assign(note=notes).to_csv()
    assert rkaf(content, "--column", "Sales") == rkaf(CLEAN, "--column", "Sales")
    assert "line 92" in rkaf(content.replace("2024-03-30", "2024-13-30"), "--column", "Sales")[2]


SHOPS = pd.concat([FRAME.assign(shop=name, Sales=FRAME.Sales + 50 * FRAME.Heat) for name in ("007", "=1+1")])


def test_a_long_table_with_features_and_several_levels(rkaf, tmp_path):
    table = SHOPS.assign(Sales=SHOPS.Sales.where(SHOPS.index < DAYS[-5])).sample(frac=1, random_state=0)
    options = ["--key", "shop", "--column", "Sales", "--features", "Heat", "--level", "0.5", "0.9"]
    status, out, err = rkaf(table.to_csv(), *options, "--plot", "plot.png")
    assert status == 0, err
    result = pd.read_csv(io.StringIO(out), dtype={"shop": str})
    assert list(result) == ["shop", "time", "forecast", "lower_50", "upper_50", "lower_90", "upper_90"]
    assert result.shop.tolist() == ["007"] * 5 + ["'=1+1"] * 5
    np.testing.assert_allclose(result.forecast[5:], SHOPS.Sales[-5:], atol=5)
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_the_backtest_command(rkaf):
    options = [
        "--key",
        "shop",
        "--column",
        "Sales",
        "--horizon",
        "3",
        "--origins",
        "4",
        "--output",
        "errors.csv",
    ]
    assert "from 8 origins" in rkaf(SHOPS.to_csv(), *options, command="backtest")[1]
    errors = pd.read_csv("errors.csv")
    assert errors.steps.tolist() == [1, 2, 3]
    assert errors.rkaf.mean() < errors["last value"].mean()


@pytest.mark.parametrize("index", [True, False], ids=["dated", "undated"])
@pytest.mark.parametrize(("command", "option"), [("forecast", "--column"), ("learn", "--target")])
def test_resuming_learns_exactly_what_is_new(rkaf, index, command, option):
    def run(frame, *arguments):
        return rkaf(frame.to_csv(index=index), *arguments, "--output", "-", command=command)

    run(FRAME.assign(Sales=FRAME.Sales[:60]), option, "Sales", "--save", "model")
    _, out, err = run(FRAME, option, "Sales", "--resume", "model")
    assert "Passing over 60 rows" in err
    assert out.splitlines()[-12:] == run(FRAME, option, "Sales")[1].splitlines()[-12:]
    assert run(FRAME, option, "Heat", "--resume", "model")[:2] == (1, "")


@pytest.mark.parametrize(
    "options", [["forecast", "--column"], ["learn", "--target"]], ids=lambda options: options[0]
)
def test_live_rows_are_answered_at_once_and_a_restart_loses_nothing(tmp_path, options):
    lines = SHOPS.sort_index(kind="stable")[:80].to_csv(lineterminator="\n").splitlines(keepends=True)

    def start(*more):
        command = [
            sys.executable,
            "-m",
            "rkaf",
            *options,
            "Sales",
            "-",
            "--key",
            "shop",
            "--live",
            "--json",
            *more,
        ]
        return subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=tmp_path
        )

    with start("--save", "model") as process:
        process.stdin.write(lines[0])
        first = []
        for line in [*lines[1:20], "2024-01-10,broken,1,007\n", *lines[20:41]]:
            process.stdin.write(line)
            process.stdin.flush()
            first.append(json.loads(process.stdout.readline()))
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 0
    assert (first[19]["line"], first.pop(19)["status"]) == (21, "invalid")
    again, whole = (
        [json.loads(line) for line in start(*more).communicate("".join(lines))[0].splitlines()]
        for more in (["--resume", "model"], [])
    )
    assert [row["status"] for row in again] == ["late"] * 40 + ["learned"] * 40
    for name in ("prediction", "upper", "score"):
        assert [row[name] for row in first + again[40:]] == pytest.approx([row[name] for row in whole])
    assert whole[-1]["key"] == "=1+1"


def test_keys_that_look_alike_are_named(rkaf):
    table = SHOPS.assign(shop=["North"] * 179 + ["NORTH"])
    assert "look alike" in rkaf(table[90:].to_csv(), "--key", "shop", "--column", "Sales")[2]


@pytest.mark.parametrize("names", [["HQ", *range(14)], ["# 1", "# 2"]], ids=str)
def test_no_key_passes_for_a_title_or_a_comment(rkaf, names):
    table = pd.concat([FRAME[:9].reset_index().assign(note="").set_axis([name] * 9) for name in names])
    assert (
        f"Forecast {len(names)} series"
        in rkaf(table.to_csv(index_label="id"), "--key", "id", "--column", "Sales")[2]
    )


def test_a_date_and_its_hour(rkaf):
    hours = pd.date_range("2026-01-01", periods=72, freq="h")
    table = pd.DataFrame({"date": hours.date, "hour": hours.hour, "y": np.sin(hours.hour)})
    assert rkaf(table.to_csv(index=False))[1].splitlines()[1].startswith("2026-01-04 00:00")


def test_resuming_remembers_how_numbers_and_dates_are_written(rkaf):
    rkaf("day\ty\n" + "".join(f"{day}/01/2026\t1.234,5\n" for day in range(13, 32)), "--save", "model")
    _, out, err = rkaf("day\ty\n01/02/2026\t1.234\n02/02/2026\t1.235\n", "--resume", "model")
    time, value, *_ = out.splitlines()[1].split(",")
    assert (time, float(value)) == ("2026-02-03", pytest.approx(1234.5, abs=2)), err


def test_a_resumed_series_goes_on_after_a_pause(rkaf):
    assert rkaf("".join(LINES[:6]), "--column", "Sales", "--save", "model")[0] == 0
    for line in LINES[50:52]:
        status, out, _ = rkaf(LINES[0] + line, "--resume", "model", "--save", "model")
    assert (status, out.splitlines()[1][:10]) == (0, LINES[52][:10])


def test_a_file_without_times_may_be_resumed_unchanged(rkaf):
    content = FRAME.Sales.to_csv(index=False)
    assert rkaf(content, "--save", "model")[:2] == rkaf(content, "--resume", "model")[:2]


@pytest.mark.parametrize("shop", ["Market 1", "10.0.0.1", "1.2.3", "Total"])
def test_a_name_is_no_date_and_no_total(rkaf, shop):
    content = pd.DataFrame({"shop": shop, "Date": DAYS, "Sales": FRAME.Sales.to_numpy()}).to_csv(index=False)
    assert rkaf(content, "--column", "Sales")[:2] == rkaf(CLEAN, "--column", "Sales")[:2]


def test_live_lines_with_seconds_since_1970_are_learned_once(rkaf):
    content = "time,status,score\n" + "".join(f"{1_700_000_000 + 60 * i},{i % 3},{i}e-17\n" for i in range(9))
    for option, status in (("--save", "learned"), ("--resume", "late")):
        out = rkaf(content, "--live", "--json", "--target", "score", option, "model", command="learn")[1]
        rows = [json.loads(line) for line in out.splitlines()]
        assert [(row["status"], row["value"]) for row in rows] == [
            (status, float(f"{i}e-17")) for i in range(9)
        ]


def test_live_lines_that_cannot_be_read_do_not_stop_the_others(rkaf):
    lines = [b"id,at,y", b"a,2025-01-01 23:00,1", b"a,2025-01-01 23:30,\xb0", b'"a', b'b",2025-01-01 23:30,1']
    status, out, _ = rkaf(b"\n".join([*lines, b"a,2025-01-02 00:00,2\n"]), "--live", "--key", "id")
    result = pd.read_csv(io.StringIO(out))
    assert (status, result.status.tolist()) == (0, ["learned", *["invalid"] * 3, "learned"])
    assert result.time.dropna().tolist() == ["2025-01-01 23:00:00", "2025-01-02 00:00:00"]
