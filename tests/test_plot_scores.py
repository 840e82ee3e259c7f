"""`seld plot` on the JSON of `seld score --explain`."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

from seldcli.plot.figure import make_figure

FILES = {
    "ref.csv": "0,0,0,0,20 1,0,0,0,20 1,1,0,90,-20 2,0,0,0,20",
    "_a.csv": "0,0,0,0,24 1,1,0,90,-20 2,1,0,0,20",
    "silent.csv": "",
    "stereo.csv": "frame,class,track,azimuth 0,0,0,10",
    "classes.txt": r"$\dog$ <cat>",
}


@pytest.fixture
def scores(seld, tmp_path, monkeypatch):
    """Scores the named files, and saves the JSON."""
    monkeypatch.chdir(tmp_path)
    for name, rows in FILES.items():
        Path(name).write_text("".join(f"{row}\n" for row in rows.split()))

    def save(*arguments, name="scores.json"):
        Path(name).write_text(seld("score", *arguments, "--json").stdout)
        return name

    return save


def test_the_panels_show_the_scores(scores):
    figure = make_figure([scores("ref.csv", "_a.csv", "silent.csv", "--explain")])
    errors, confusions, f_by_sources, _, _, error_by_elevation = figure.axes
    assert [bars.datavalues.tolist() for bars in errors.containers] == [[25, 0, 25, 0], [100, 0, 0, 0]]
    assert [bars.datavalues.tolist() for bars in confusions.containers] == [[1], [0]]
    assert list(f_by_sources.lines[0].get_ydata()) == pytest.approx([1 / 2, 2 / 3])
    assert list(error_by_elevation.lines[0].get_ydata()) == [0, 4]


def test_names_stay_text(scores, seld):
    seld("plot", scores("ref.csv", "_a.csv", "--explain"), "-o", "errors.svg")
    assert {r"$\dog$ → <cat>", "_a.csv"} <= set(ElementTree.parse("errors.svg").getroot().itertext())


@pytest.mark.parametrize("sides", [("ref.csv", "stereo.csv"), ("silent.csv", "silent.csv")])
def test_without_elevations_or_confusions(scores, seld, sides):
    name = scores(*sides, "--explain")
    assert len(make_figure([name]).axes) == 4
    seld("plot", name, "-o", "errors.pdf")


def test_other_json_is_refused(scores, seld):
    Path("list.json").write_text("[1]")
    Path("cut.json").write_text('{"explain": ')
    for name in (scores("ref.csv", "_a.csv"), "list.json", "cut.json"):
        assert f"{name}: holds no explained scores" in seld("plot", name, "-o", "x.png", status=1).stderr
    usual = scores("ref.csv", "_a.csv", "--explain")
    strict = scores("ref.csv", "_a.csv", "--explain", "--threshold", 5, name="strict.json")
    assert "do not compare" in seld("plot", usual, strict, "-o", "x.png", status=1).stderr
