"""The generated tables of the benchmarks, on a few seeds."""

import pytest

from benchmarks import defects, valid_tables
from benchmarks.defect_tables import CONTROLS, DEFECTS, draw_case

MAKERS = DEFECTS | CONTROLS


@pytest.mark.parametrize("name", MAKERS)
def test_planted_trap_found_and_nothing_else(name):
    """The findings are statistical, so three tables must be right, or else four in five."""
    errors = [defects.find_errors(draw_case(MAKERS[name], seed)) for seed in range(3)]
    if any(map(any, errors)):
        errors += [defects.find_errors(draw_case(MAKERS[name], seed)) for seed in (3, 4)]
    assert sum(map(any, errors)) <= 1, errors


@pytest.mark.parametrize("make", valid_tables.MAKERS)
def test_strong_predictors_retained(make):
    for row_count in valid_tables.ROW_COUNTS:
        for seed in range(2):
            assert not defects.find_false_exclusions(valid_tables.draw_table(make, row_count, seed))
