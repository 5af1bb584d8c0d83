from generated import make_graded_projects
from result_text import get_verbose_text

import attrsel


def test_excluded_identifiers_share_one_note():
    table = make_graded_projects().sort_values("grade")
    table.insert(0, "number", range(120))
    table.insert(0, "name", [f"p{number}" for number in range(120)])
    result = attrsel.select(table, method="infogain", folds=2)
    assert "Set aside name and number: identifier." in get_verbose_text(result)
