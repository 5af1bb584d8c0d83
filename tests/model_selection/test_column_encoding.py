"""A date's weekday and month."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import attrsel
from attrsel.data.calendar import split_dates
from attrsel.data.dataset import Dataset
from attrsel.model_selection.column_encoding import find_calendar_terms

DATES = pd.date_range("2021-03-01", periods=800)
DAYS = (DATES - pd.Timestamp(0)).days.to_numpy(float)


@given(st.datetimes())
def test_split_dates_matches_standard_library(moment):
    days = np.array([(moment.date() - pd.Timestamp(0).date()).days + moment.hour / 24, np.nan])
    assert split_dates(days, "weekday")[1] == pytest.approx([moment.weekday(), np.nan], nan_ok=True)
    assert [part[0] for part in split_dates(days, "month")] == [
        moment.year - 1970,
        moment.month - 1,
    ]


@pytest.mark.parametrize(
    ("effect", "expected"),
    [
        (DATES.weekday >= 5, [[True, False]]),
        (DATES.month == 12, [[False, True]]),
        (DAYS / 100, None),
        (np.abs(DAYS - DAYS.mean()) / 100, None),
    ],
    ids=["weekday", "month", "trend", "drift"],
)
def test_calendar_terms_need_a_recurring_effect(effect, expected):
    target = 2.0 * effect + np.random.default_rng(0).normal(size=len(DAYS))
    calendar = find_calendar_terms(
        Dataset(DAYS[:, None], np.zeros(1, int), target), np.ones(1, bool)
    )
    assert (calendar if calendar is None else calendar.tolist()) == expected


def test_weekday_selected_as_part_of_its_date_and_saved():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"shop": rng.choice(["a", "b"], 300), "day": DATES[:300]})
    table[["price", "noise"]] = rng.normal(size=(300, 2))
    table["sales"] = 90 * (DATES[:300].weekday >= 5) - 15 * table["price"] + rng.normal(200, 9, 300)
    result = attrsel.select(table, folds=3)
    assert result.selected == ["day", "price"]
    assert result.scores.loc["selected", "sa"] > 0.75
    assert result.attributes.loc["day", "loss_if_dropped"] > 2

    result.model.save("model.attrsel")
    model = attrsel.load_model("model.attrsel")
    new = pd.DataFrame({"day": pd.to_datetime(["2022-01-07", "2022-01-08", None]), "price": 0.0})
    estimator = attrsel.EnsembleRegressor().fit(table[["day", "price"]], table["sales"])
    for predictor in model, model.formula, estimator:
        friday, saturday, unknown = predictor.predict(new)
        assert saturday - friday == pytest.approx(90, abs=12)
        assert 150 < unknown < 300
    assert "Saturday" in model.formula.tables["weekday of day"].index


def test_time_column_stays_for_its_weekday():
    sales = 90 * (DATES[:200].weekday >= 5) + np.random.default_rng(0).normal(200, 9, 200)
    table = pd.DataFrame({"day": DATES[:200], "shelf": np.arange(200) % 3, "sales": sales})
    assert attrsel.select(table, time="day", keep=1, folds=2).selected == ["day"]
