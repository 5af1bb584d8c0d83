"""Screening's errors on generated tables: python -m benchmarks.defects [FIRST_SEED]"""

import sys
from itertools import product

import pandas as pd

import attrsel
from benchmarks import valid_tables
from benchmarks.defect_tables import CONTROLS, DEFECTS, draw_case

SEED_COUNT = 40
FIRST_SEED = 2000  # The rules were developed on seeds below this.


def find_errors(case):
    """Return the missed defects, those flagged but not excluded, and the false alarms."""
    summary = attrsel.inspect(case.table, "y").summary
    if summary.problem:
        return [], [], [summary.problem]
    excluded = set(summary.excluded)
    flagged = {name for suspect in summary.suspects for name in suspect.columns} - excluded
    dependence = summary.dependence
    actual = {
        "groups": bool(dependence and (dependence.group or dependence.near_copies)),
        "time": bool(dependence and dependence.time),
        "synthetic": bool(dependence and dependence.synthetic_rows),
    }
    expected = {"groups": case.grouped, "time": case.in_time_order, "synthetic": case.synthetic}
    outliers = {record.column for record in summary.strays}
    labels = {column.name for column in summary.columns if column.kind == "nominal"}
    numbers = set(case.table.select_dtypes("number")) - {"y"}
    leaks = {*case.excluded, *case.flagged}

    missed = [
        *leaks - excluded - flagged,
        *set(case.outliers) - outliers,
        *set(case.nominal) - labels,
    ]
    missed += [key for key in expected if expected[key] and not actual[key]]
    missed += ["task"] * (case.task not in (None, summary.task))
    false_alarms = [f"{name}: {summary.excluded[name]}" for name in excluded - leaks]
    false_alarms += [f"outlier in {name}" for name in outliers - set(case.outliers)]
    false_alarms += [f"{name} as labels" for name in (labels & numbers) - set(case.nominal)]
    false_alarms += [key for key in expected if actual[key] and not expected[key]]
    return missed, sorted(flagged.intersection(case.excluded)), false_alarms


def find_false_exclusions(table):
    """Return the excluded columns of a table in which every column is valid."""
    task = "regression" if table["y"].dtype.kind == "f" else None
    excluded = attrsel.inspect(table, "y", task=task).summary.excluded
    return {name: reason for name, reason in excluded.items() if reason != "constant"}


def main(first_seed=FIRST_SEED):
    seeds = range(int(first_seed), int(first_seed) + SEED_COUNT)
    rows = []
    for kind, makers in ("defect", DEFECTS), ("control", CONTROLS):
        for (name, make), seed in product(makers.items(), seeds):
            missed, flagged, false_alarms = find_errors(draw_case(make, seed))
            has_exclusion = any(":" in error for error in false_alarms)
            rows.append(
                (kind, name, bool(missed), bool(flagged), has_exclusion, bool(false_alarms))
            )
    for make, row_count, seed in product(valid_tables.MAKERS, valid_tables.ROW_COUNTS, seeds):
        has_exclusion = bool(find_false_exclusions(valid_tables.draw_table(make, row_count, seed)))
        rows.append(("strong", make.__name__, False, False, has_exclusion, has_exclusion))

    errors = ["missed", "only flagged", "valid column excluded", "any false alarm"]
    table = pd.DataFrame(rows, columns=["kind", "table", *errors]).assign(tables=1)
    by_table = table.groupby(["kind", "table"], sort=False).sum()
    print(by_table[by_table[errors].any(axis=1)].to_string())
    print(by_table.groupby("kind", sort=False).sum().to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
