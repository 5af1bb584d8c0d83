"""Parsing of dates."""

from datetime import date, timedelta

import pandas as pd
import pytest
from generated import make_projects
from io_tables import read_column

import attrsel

pytestmark = pytest.mark.usefixtures("stub_analyses")

QUICK = {"method": "none", "folds": 2, "repeats": 1}


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-01", "2024-03-25"],
        ["2024/2/1", "2024/3/25"],
        ["01/02/2024", "25/03/2024"],
        ["2/1/24", "3/25/24"],
        ["01.02.2024 00:00", "25.03.2024 00:00"],
        ["1-Feb-24", "March 25, 2024"],
        ["2024-02-01T01:00:00+01:00", "2024-03-25T00:00:00Z"],
    ],
)
def test_date_spellings(cells):
    assert read_column(cells)[0].tolist() == [pd.Timestamp(2024, 2, 1), pd.Timestamp(2024, 3, 25)]


def test_ambiguous_date_requires_order_option():
    with pytest.raises(attrsel.InputError, match=r"'01/02/2024'.*`date_order"):
        read_column(["01/02/2024"])
    assert read_column(["01/02/2024"], date_order="mdy")[0][0].month == 1


def test_impossible_date_not_swapped():
    column, notes = read_column(["01/02/2024"] * 9 + ["01/25/2024"], date_order="dmy")
    assert pd.isna(column[9]) and "01/25/2024" in notes


@pytest.mark.parametrize("spelling", ["%d/%m/%y", "%d-%b-%y", "%b %d, %y", "%d.%m.%y"])
@pytest.mark.parametrize("ages", [(82, 60), (62, 35), (45, -3), (3, -12), (97, 8)])
def test_two_digit_years_contiguous(spelling, ages):
    years = [date.today().year - age for age in range(ages[0], ages[1], -1)]
    column, notes = read_column([date(year, 3, 21).strftime(spelling) for year in years])
    assert column.dt.year.tolist() == years
    assert f"{years[0]} to {years[-1]}" in notes


@pytest.mark.parametrize(
    "cell",
    [
        "2024/01/15 10:00:00 AM GMT+2",
        "15/01/2024 03:00 UTC-5",
        "Mon Jan 15 2024 13:30:00 GMT+0530 (India Standard Time)",
        "Mon, 15 Jan 2024 03:00:00 EST",
        "2024-01-14T22:00:00.000-10:00",
    ],
)
def test_zone_offset_has_iso_sign(cell):
    assert read_column([cell])[0][0] == pd.Timestamp("2024-01-15 08:00")


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "arff"])
def test_extreme_dates_end_to_end(run_cli, suffix):
    days = [date(2020, 1, 1) + timedelta(row) for row in range(80)]
    days[::5] = [date(9999, 12, 31), date(9999, 12, 31), date(1, 1, 1), date(1600, 2, 29)] * 4
    table = make_projects().assign(until=days)
    attrsel.write_table(table, file := f"t.{suffix}")
    assert attrsel.read_table(file)["until"].dt.date.tolist() == days
    result = attrsel.select(file, target="effort", out="out", format=suffix, plots="svg", **QUICK)
    assert "until" in result.selected
    assert attrsel.read_table(f"out/reduced.{suffix}")["until"].dt.date.tolist() == days
    assert run_cli("inspect", file, "--target", "effort")[0] == 0
    assert run_cli("predict", "out", file, "--json", "--training", file)[0] == 0
