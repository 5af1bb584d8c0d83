import numpy as np
import pytest
from generated import make_graded_projects, make_projects

import attrsel
from attrsel.io.options import ReadOptions
from attrsel.model.prediction import PredictionBatch
from attrsel.model.profiles import compute_profiles

CASE = {"size": 123.0, "team": None, "language": "Java"}


@pytest.mark.parametrize("make_table", [make_projects, make_graded_projects])
def test_profiles_match_predictions_of_varied_rows(make_table, stub_analyses):
    table = make_table()
    model = attrsel.select(table, only=list(CASE), folds=2).model
    profiles = compute_profiles(PredictionBatch(model, CASE, ReadOptions()), [0, 1, 2], 0.9)
    columns = ["prediction", "lower", "upper"]
    if model.target.levels:
        columns = [f"probability_{model.predict(CASE)[0]}"] * 3

    for attribute, profile in zip(model.attributes, profiles, strict=True):
        values = [attribute.levels[int(x)] if attribute.levels else x for x in profile.grid]
        rows = [CASE | {attribute.name: value} for value in values]
        expected = model.estimate(rows, coverage=0.9)[columns].to_numpy().T
        np.testing.assert_allclose(profile.lines, expected, rtol=1e-5)
    sizes, teams, _ = (profile.grid for profile in profiles)
    assert {table["size"].min(), CASE["size"], table["size"].max()} <= set(sizes)
    assert teams.tolist() == list(range(2, 12))
