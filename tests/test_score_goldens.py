"""Each year's official figures: on the cases in `scoring/`, and on the official scorers' own results."""

import json
from pathlib import Path

import pytest

YEARS = range(2019, 2026)


def differences(found, expected, path=""):
    if isinstance(expected, dict):
        for key in expected.keys() - {"jackknife_derived"}:
            yield from differences(found[key], expected[key], f"{path}/{key}")
    elif isinstance(expected, list):
        for index, pair in enumerate(zip(found, expected, strict=True)):
            yield from differences(*pair, f"{path}/{index}")
    elif found != (pytest.approx(expected, abs=1e-6) if isinstance(expected, float) else expected):
        yield path, found, expected


def check(seld, case, year):
    options = ("--edition", year, "--missing", "skip", "--jackknife", "--json")
    found = json.loads(seld("score", case / "ref", case / "pred", *options).stdout)
    expected = json.loads((case / "expected.json").read_text())
    assert ("macro" in found) == ("macro" in expected)
    assert not list(differences(found, expected, case.name))


@pytest.mark.parametrize("year", YEARS)
def test_our_own_case_keeps_its_figures(seld, year):
    check(seld, Path(__file__).parent / "scoring" / str(year), year)


@pytest.mark.parametrize("year", YEARS)
def test_every_case_of_the_official_scorers_matches(seld, shared, year):
    cases = sorted((shared / "scoring" / "cases" / str(year)).iterdir())
    assert cases
    for case in cases:
        check(seld, case, year)


@pytest.mark.parametrize("year", [2019, 2025])
def test_a_years_own_files_get_its_corrected_figures_by_default(seld, year):
    case = Path(__file__).parent / "scoring" / str(year)
    default, official = (
        json.loads(seld("score", case / "ref", case / "pred", "--json", *edition).stdout)
        for edition in ([], ["--edition", year])
    )
    assert default["micro"] == official["corrected"]["micro"] != official["micro"]
