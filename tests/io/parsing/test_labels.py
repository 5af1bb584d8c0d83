"""Normalization of labels."""

import numpy as np
import pytest
from generated import make_projects
from io_tables import read_column

import attrsel

QUICK = {"method": "none", "folds": 2, "repeats": 1}


def count_labels(counts, **options):
    """Write labels with these counts, and count those that are read. None is for missing."""
    cells = [label for label, count in counts.items() for _ in range(count)]
    column, _ = read_column(cells, **options)
    actual = column.value_counts().to_dict() | {None: column.isna().sum()}
    return {label: count for label, count in actual.items() if count}


def test_labels_merged_and_sorted():
    cells = ["Java", " java", "Java", "Ada.", "Ada", "Ada", "None", "?"]
    column, notes = read_column(cells)
    assert list(column.cat.categories) == ["Ada", "Java", "None"]
    assert column.isna().sum() == 1 and "'java'" in notes
    assert "java" in read_column(cells, nominal=["x"])[0].cat.categories


@pytest.mark.parametrize(
    "counts",
    [
        {"AA": 26, "Aa": 42, "aa": 22},
        {"AA": 95, "Aa": 3},
        {"AABB": 9, "AaBb": 20, "aabb": 8, "unknown": 4},
        {"AaBbCc": 9, "AABbCc": 20, "aabbcc": 8},
        {"mW": 20, "MW": 12, "kW": 9},
        {"CO": 20, "Co": 20, "Fe": 20},
        {"A": 10, "a": 10, "B": 10, "b": 10},
        {"v1.1": 10, "v1.10": 10, "1.1": 9, "1.10": 2, "beta": 30},
        {"1.1": 10, "1.10": 10, "1.2": 10},
        {"01": 10, "1": 10, "02": 10, "03": 5},
        {"Maße": 10, "Masse": 10, "m²": 5, "m2": 5},
        {"$5": 3, "€5": 3, "$7": 1},
        {"5 mW": 3, "5 MW": 3, "7 MW": 1},
        {"EMEA": 20, "APAC": 20, "NA": 20},
        {"Europe": 30, "Asia": 12, "NA": 25},
        {"K": 10, "Ca": 10, "Na": 10},
        {"US": 1, "DE": 1, "NA": 1, "ZA": 1},
    ],
)
def test_distinct_labels_not_merged(counts):
    assert count_labels(counts) == counts


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({"Java": 11, "JAVA": 10, "java ": 10, "Go": 6, "go": 5}, {"Java": 31, "Go": 11}),
        ({"Y": 11, "y": 10, "N": 11, "n": 10}, {"Y": 21, "N": 21}),
        ({"UK": 40, "uk": 1, "US": 30}, {"UK": 41, "US": 30}),
        ({"1": 6, "1.0": 5, "2": 4, "other": 9}, {"1": 11, "2": 4, "other": 9}),
        ({"1": 6, "01": 5, "2": 4, "02": 4, "10": 9}, {1: 11, 2: 8, 10: 9}),
        ({"2.5": 6, "2.50": 5, "3.75": 4, "1.25": 9}, {2.5: 11, 3.75: 4, 1.25: 9}),
        ({"58:30": 3, "1:01:12": 2}, {0.975: 3, 1.02: 2}),
        ({"TRUE": 5, "true": 4, "False": 6, "0": 2}, {"True": 9, "False": 8}),
        ({"EMEA": 20, "APAC": 20, "NA": 2}, {"EMEA": 20, "APAC": 20, None: 2}),
        ({"yes": 20, "no": 20, "NA": 20}, {"yes": 20, "no": 20, None: 20}),
        ({"red": 5, "blue": 5, "NA": 50}, {"red": 5, "blue": 5, None: 50}),
    ],
)
def test_variants_and_missing_spellings_normalized(counts, expected):
    assert count_labels(counts) == expected


def test_options_override_na_inference():
    counts = {"EMEA": 20, "APAC": 20, "NA": 2, "?": 1}
    assert count_labels(counts, nominal="x") == {"EMEA": 20, "APAC": 20, "NA": 2, None: 1}
    assert count_labels(counts | {"NA": 20}, missing="NA") == {"EMEA": 20, "APAC": 20, None: 21}


def test_unseen_case_variant_not_matched_to_level():
    table = make_projects().assign(office=np.resize(["AA", "Aa"], 80))
    model = attrsel.select(table, **QUICK).model
    assert "'aa'" in model.estimate(table.assign(office="aa")).attrs["notes"][0]


@pytest.mark.parametrize("classes", [["01", "02", "03"], ["5%", "10%"], ["8:00", "16:30"]])
def test_numeric_classes_keep_spelling(classes):
    make_projects().assign(effort=np.resize(classes, 80)).to_csv("t.csv", index=False)
    result = attrsel.select("t.csv", **QUICK)
    assert result.model.classes_.tolist() == sorted(classes)
    assert set(result.predictions["actual"]) == set(classes)
