"""`seld score --table`."""

import csv
import json
from pathlib import Path

import pytest


@pytest.fixture
def table(seld, tmp_path, monkeypatch):
    """The lines for systems of these names. The first is right in one of two files, the others in both."""
    monkeypatch.chdir(tmp_path)

    def run(systems, *options, status=0):
        for folder in ("ref", *systems):
            Path(folder).mkdir(exist_ok=True)
            Path(folder, "room1.csv").write_text("1,0,0,0,0\n")
            Path(folder, "room2.csv").write_text(f"1,1,0,{90 if folder == systems[0] else 0},0\n")
        result = seld("score", *options, "--", "ref", *systems, status=status)
        return result.stderr if status else result.stdout.splitlines()

    return run


def test_csv_has_a_row_for_each_system_with_the_figures_of_the_json(table):
    options = "--bootstrap", "--jackknife", "--edition", 2022
    rows = list(csv.DictReader(table(["old", "new"], "--table", "csv", *options)))
    systems = json.loads("".join(table(["old", "new"], "--json", *options)))["systems"]
    assert [(row["system"], row["average"]) for row in rows] == [("old", "macro"), ("new", "macro")]
    assert rows[0]["metric"] == "DCASE 2022 metrics, official"
    assert rows[0]["f_difference"] == ""
    expected = {
        "f": systems[1]["macro"]["f"],
        "f_corrected": 1,
        "le_jackknife_low": systems[1]["macro"]["jackknife"]["le"][0],
        "le_difference_bootstrap_high": systems[1]["difference"]["macro"]["bootstrap"]["le"][1],
    }
    assert {name: float(rows[1][name]) for name in expected} == pytest.approx(expected, abs=1e-6)
    assert not any("_low" in line for line in table(["old", "new"], "--table", "csv"))


def test_markdown(table):
    assert table(["old", "new"], "--table", "markdown", "--average", "micro") == [
        "| System | ER | F | LE (deg) | LR | SELD |",
        "| --- | ---: | ---: | ---: | ---: | ---: |",
        "| old | 0.500 | 0.500 | 45.0 | 1.000 | 0.312 |",
        "| new | 0.000 | 1.000 | 0.0 | 1.000 | 0.000 |",
        "",
        "DCASE 2023 metrics, corrected: 2 files. Micro averages.",
    ]


def test_latex_with_intervals_and_corrected_figures(table):
    lines = table(["old"], "--table", "latex", "--bootstrap", "--edition", 2022)
    assert lines[0].startswith("% DCASE 2022 metrics, official")
    assert lines[0].endswith("95% intervals by the bootstrap. In parentheses, corrected figures.")
    assert (lines[1], lines[-1]) == (r"\begin{tabular}{lrrrrr}", r"\end{tabular}")
    assert lines[5].startswith("old & 0.500 [0.000, 1.000] & 0.077 [0.000, 0.077] (0.500) & ")


@pytest.mark.parametrize(
    ("style", "name", "start"),
    [
        ("csv", "=SUM(1,2)", '"\'=SUM(1,2)",'),
        ("csv", "-1e3", "'-1e3,"),
        ("markdown", "a|b_*<i>[x](y)\n`$", r"| a\|b\_\*\<i\>\[x\](y) \`\$ | "),
        ("latex", "[a]_50%&#$--", r"{[}a{]}\_50\%\&\#\$-{}- & "),
        ("latex", r"\input{x}^~", r"\textbackslash{}input\{x\}\textasciicircum{}\textasciitilde{} & "),
    ],
)
def test_names_stay_text(table, style, name, start):
    assert any(line.startswith(start) for line in table([name], "--table", style))


def test_classes_groups_files_and_errors_follow_their_system(table):
    Path("names.txt").write_text("@dog\ncat\n")
    options = "--per-class", "--group", "room", "--per-file", "--explain", "--classes", "names.txt"
    rows = csv.DictReader(table(["old"], "--table", "csv", *options))
    assert [[row[key] for key in ("class", "group", "file", "f", "wrong_direction")] for row in rows] == [
        ["", "", "", "0.500000", "1"],
        ["'@dog", "", "", "1.000000", "0"],
        ["cat", "", "", "0.000000", "1"],
        ["", "room1", "", "1.000000", ""],
        ["", "room2", "", "0.000000", ""],
        ["", "", "room2.csv", "0.000000", ""],
        ["", "", "room1.csv", "1.000000", ""],
    ]
    lines = table(["old"], "--table", "latex", *options)
    assert {line.count("&") for line in lines if line.endswith("\\\\")} == {12}


def test_options_that_do_not_go_together(table):
    assert "not both" in table(["old"], "--table", "csv", "--json", status=2)
    assert "goes with --table" in table(["old"], "--average", "micro", status=2)
    assert "no macro" in table(["old"], "--table", "csv", "--average", "macro", "--edition", 2021, status=1)
