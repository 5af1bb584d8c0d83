"""Screening of the public data sets."""

import pytest
from screening_tables import get_excluded

import attrsel
from attrsel.io.examples import EXAMPLES
from benchmarks import roles

HISTORIES = {
    "COCOMO-81": ("actual", {"num"}),
    "Desharnais": ("Effort", {"id", "Project"}),
    "UCP_Dataset": ("Real_Effort_Person_Hours", {"Project_No", "Real_P20", "DataDonator"}),
    "story-info": ("Total", {"D1", "D2", "D3"}),
    "Sip-task-info": (
        "HoursActual",
        {
            "TaskNumber",
            "Summary",
            "DeveloperHoursActual",
            "TaskPerformance",
            "DeveloperPerformance",
        },
    ),
}


@pytest.mark.parametrize("name", HISTORIES)
def test_histories_exclude_only_leaks(public_data, name):
    target, expected = HISTORIES[name]
    result = attrsel.inspect(public_data / f"histories/{name}.csv", target)
    assert set(result.summary.excluded) == expected
    for code in {"Language", "DeveloperID"} & set(result.attributes.index):
        assert result.attributes.loc[code, "kind"] == "nominal"


def test_suite_retains_valid_predictors(public_data):
    # The first is the target below 2,500 grams, and the others name a job and a gene.
    expected = {"lowbwt": {"LOW"}, "cylinder.bands": {"job_number"}, "splice": {"Instance_name"}}
    for path in (public_data / "suite").glob("*.arff"):
        excluded = attrsel.inspect(path).summary.excluded
        empty = ("constant", "all missing", "duplicate")
        actual = {name for name, reason in excluded.items() if not reason.startswith(empty)}
        assert actual == expected.get(path.stem, set()), path.stem


EXCLUDED = {
    "china": {"ID", "N_effort", "PDR_AFP", "PDR_UFP", "NPDR_AFP", "NPDU_UFP", "Dev.Type"},
    "zoo": {"animal"},
    "desharnais": {"Project"},
    "desharnais-minus-one": {"id", "Project"},
    "kitchenham": {"Project"},
    "miyazaki94": {"ID"},
    "nasa93": {"recordnumber"},
}


@pytest.mark.parametrize("name", [name for name in EXAMPLES if name != "isbsg10"])
def test_examples_retain_valid_predictors(public_data, name):
    actual = get_excluded(attrsel.read_table(f"example:{name}"), EXAMPLES[name].target)
    assert {c for c, reason in actual.items() if "duplicate" not in reason} == EXCLUDED.get(
        name, set()
    )


def test_isbsg_restated_efforts_excluded(public_data):
    actual = attrsel.inspect(public_data / "effort/isbsg10.arff", "N_effort").to_dict()
    assert {"N_effort_level1", "S_effort", "N_PDR", "N_PDR1"} <= set(actual["excluded"])


def test_raw_table_roles(public_data):
    for path, target, expected in roles.read_roles(public_data):
        excluded = {name.strip() for name in get_excluded(path, target)}
        assert expected["exclude"] <= excluded and not expected["retain"] & excluded, path.name


@pytest.mark.parametrize(("file", "target"), [("energy.xlsx", "Y1"), ("cosmic.arff", "S_effort")])
def test_findings_independent_of_row_order(public_data, file, target):
    assert roles.is_order_independent(public_data / "raw" / file, target)
