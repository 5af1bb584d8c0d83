from generated import make_graded_projects

import attrsel


def test_row_with_missing_target_is_dropped_and_reported():
    table = make_graded_projects()
    table.loc[0, "grade"] = "?"
    table.to_csv("table.csv", index=False)
    assert attrsel.rank(table, method="cfs").summary.rows == 119
    summary = attrsel.rank("table.csv", method="cfs").summary
    assert (summary.rows, summary.notes) == (119, ["Rows left out for having no grade: 1."])
