"""One selector and learner on an outer fold."""

from dataclasses import replace

import numpy as np
import pytest
from generated import make_graded_projects, make_projects

from attrsel.config import TableConfig
from attrsel.evaluation.trial import Trial
from attrsel.learners.mlp.learner import NetworkLearner
from attrsel.learners.registry import BASELINES
from attrsel.model_selection.column_encoding import ColumnEncoding
from attrsel.model_selection.outer_folds import OuterFolds
from attrsel.preparation.table import prepare_data
from attrsel.selectors.base import KeepAll
from attrsel.selectors.registry import METHODS

TRIALS = {name: Trial(selector, NetworkLearner()) for name, selector in METHODS.items()}


TRIALS |= {name: Trial(KeepAll(), learner) for name, learner in BASELINES.items()}


@pytest.mark.parametrize("name", TRIALS)
def test_trial_independent_of_test_rows(name):
    datasets = [
        prepare_data(TableConfig(table)).data for table in (make_projects(), make_graded_projects())
    ]
    data = next(filter(TRIALS[name].learner.supports, datasets), datasets[0])
    split = OuterFolds.plan(data, 4, 1, 0).splits[0]
    values, target, modified = data.values.copy(), data.target.copy(), split.test[1:]
    values[modified, :3] *= 1000
    values[modified[0]], target[split.test] = np.nan, 1.0
    (expected,), (actual,) = (
        TRIALS[name].run_folds([(split, ColumnEncoding())], item, 1)
        for item in (data, replace(data, values=values, target=target))
    )
    assert np.array_equal(expected.mask, actual.mask)
    assert np.array_equal(expected.importance, actual.importance)
    assert expected.predictions[0] == pytest.approx(actual.predictions[0], rel=1e-9)
