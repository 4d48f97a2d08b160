"""The examples, and every block of Python in the docs."""

import re
import runpy

import pytest
import rkaf
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


# Those of the Spark page run with the Spark tests.
@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p) and p.name != "spark.md"], ids=lambda page: page.name
)
def test_the_code_of_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page)), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_names_everything_public():
    text = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in rkaf.__all__ if f"`{name}" not in text] == []


def printed(name, capsys):
    runpy.run_path(ROOT / "examples" / f"{name}.py")
    return capsys.readouterr().out


def test_forecasting_a_sensor(capsys):
    text = printed("forecast_a_sensor", capsys)
    assert "[24.0]" in text
    assert "2026-03-20 14:00" in text
    assert float(re.search(r"error (\S+)", text)[1]) < 0.2


def test_controlling_a_plant(capsys):
    linear, kernel = map(float, re.findall(r"within (\S+);", printed("control_a_plant", capsys)))
    assert kernel < min(0.01, linear / 3)


def test_predistorting_an_amplifier(capsys):
    without, with_it = map(int, re.findall(r"(-\d+) dB", printed("predistort_an_amplifier", capsys)))
    assert with_it < min(-45, without - 20)


def test_cancelling_an_echo(capsys):
    linear, _, alone, both = map(int, re.findall(r"(-?\d+) dB", printed("cancel_an_echo", capsys)))
    assert min(alone, both) > linear + 10


def test_equalising_a_channel(capsys):
    linear, kernel = map(int, re.findall(r"(\d+) of", printed("equalise_a_channel", capsys)))
    assert kernel < 20 < linear
