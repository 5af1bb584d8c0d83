"""`model.formula`: its printed equation and tables must give its predictions."""

import re

import numpy as np
import pandas as pd
import pytest
from generated import PLANTED, make_graded_projects, make_projects
from scipy.special import softmax

import attrsel

QUICK = {"method": "none", "folds": 2, "repeats": 1}

pytestmark = pytest.mark.usefixtures("stub_analyses")


def evaluate_equation(formula, row):
    """Compute each printed equation for one complete `row`, as a reader would."""
    lines = [line for line in formula.equation.splitlines() if not line.endswith(".")]
    equations = re.split(r"^\S+ = ", "\n".join(lines), flags=re.MULTILINE)[1:]
    names = {"ln": np.log, "exp": np.exp, **row}
    results = []
    for output, text in enumerate(equations):
        for title, table in formula.tables.items():
            if title in row:
                text = re.sub(rf"\w+\({title}\)", f"({table.loc[row[title]].iloc[output]})", text)
        results.append(eval(f"({text})".replace("×", "*").replace("^", "**"), names))
    return np.array(results)


@pytest.mark.parametrize("learner", ["ensemble", "network", "linear"])
def test_power_law_recovered_for_any_learner(learner):
    table = make_projects()[[*PLANTED, "effort"]]
    result = attrsel.select(table, learner=learner, **QUICK)
    formula = result.model.formula
    assert float(re.search(r"size\^(\S+)", formula.equation)[1]) == pytest.approx(1.1, abs=0.06)
    factors = formula.tables["language"]["factor"]
    assert factors["COBOL"] / factors["Python"] == pytest.approx(4, rel=0.15)
    assert result.scores.loc["formula", "sa"] > 0.7


@pytest.mark.parametrize("kind", ["product", "offset", "sum"])
def test_equation_gives_numeric_predictions(kind):
    table = make_projects().assign(year=2000 + np.arange(80) % 9)
    if kind == "offset":
        table[["size", "effort"]] -= table[["size", "effort"]].min()
    if kind == "sum":
        table["effort"] = 20 * table["year"] - 9 * table["meetings"] - 41_000 + table["team"]
    formula = attrsel.select(table, "effort", screen=False, **QUICK).model.formula
    expected = [evaluate_equation(formula, row)[0] for row in table[:10].to_dict("records")]
    assert formula.predict(table[:10]) == pytest.approx(expected, rel=1e-3)
    assert ("factor(language)" in formula.equation) == (kind != "sum")


@pytest.mark.parametrize("n_classes", [2, 3])
def test_equation_gives_probabilities(n_classes):
    table = make_graded_projects(classes=n_classes)
    model = attrsel.select(table, **QUICK).model
    scores = [evaluate_equation(model.formula, row) for row in table[:10].to_dict("records")]
    expected = softmax(np.pad(scores, [(0, 0), (3 - n_classes, 0)]), axis=1)
    assert model.formula.predict_proba(table[:10]) == pytest.approx(expected, abs=1e-3)
    assert (model.formula.predict(table[:10]) == model.classes_[expected.argmax(axis=1)]).all()


def test_missing_values_saved_and_names_escaped():
    table = make_projects()[[*PLANTED, "effort"]]
    table.loc[::7, "size"] = np.nan
    table["language"] = table["language"].replace("Java", "Ja\x1b[2Jva")
    attrsel.select(table, **QUICK).model.save("model.attrsel")
    formula = attrsel.load_model("model.attrsel").formula
    exponent = float(re.search(r"size\^(\S+)", formula.equation)[1])
    missing, observed = formula.predict(pd.concat([table[:1], table[:1].assign(size=100)]))
    expected = formula.tables["if missing"].loc["size", "factor"] / 100**exponent
    assert missing / observed == pytest.approx(expected, rel=1e-3)
    assert "\x1b" not in str(formula)
