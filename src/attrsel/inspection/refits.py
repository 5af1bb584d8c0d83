"""Refits of the learner on the outer folds, with other subsets of the attributes."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from attrsel.data.dataset import Dataset, apply_class_weight, compute_canonical_order, slice_evenly
from attrsel.evaluation.runner import Runner
from attrsel.evaluation.trial import Trial, TrialResult
from attrsel.learners.base import EarlierFit, LeaveOutPredictions, RunContext
from attrsel.metrics.decisions import NO_DECISION_WEIGHTS, Predictions, apply_decision_weights
from attrsel.model_selection.column_encoding import ColumnEncoding
from attrsel.model_selection.outer_folds import OuterFolds
from attrsel.model_selection.splits import Split, sample_rows
from attrsel.selectors.base import KeepAll
from attrsel.utils.cluster import Job

# More rows would only narrow intervals that are narrow already.
MAX_TRAINING_ROWS = 6000  # in each fold
MAX_TEST_ROWS = 12_000  # in all folds


class FoldRefit(NamedTuple):
    """One outer fold. Its methods end in `(data, n_jobs)`, so each can be a `Job`."""

    trial: Trial
    split: Split
    encoding: ColumnEncoding
    earlier_fits: list[EarlierFit]  # whose hyperparameters the learner may reuse
    decision_weights: np.ndarray  # of the first of those fits

    def predict_subsets(self, masks: np.ndarray, data: Dataset, n_jobs: int) -> Predictions:
        """Predict the test rows from each of the (n_subsets, n_attributes) masks."""
        rows, split, columns = self._take_rows(data)
        context = RunContext(self.trial.seed, n_jobs)
        predictions = self.trial.learner.predict_subsets(
            rows, split, masks[:, columns], context, self._take_earlier_fits(columns)
        )
        return Predictions.from_outputs(predictions, self.decision_weights)

    def predict_from_all(self, data: Dataset, n_jobs: int) -> Predictions:
        """Fit all attributes with no earlier fit, and predict as one subset."""
        rows, split, _ = self._take_rows(data)
        trial = Trial(KeepAll(), self.trial.learner, seed=self.trial.seed)
        trial = replace(trial, decision_metric=self.trial.decision_metric)
        (result,) = trial.run_folds([(split, ColumnEncoding(calendar=rows.calendar))], rows, n_jobs)
        return Predictions.from_outputs(result.predictions[None], result.decision_weights)

    def predict_without(
        self, is_candidate: np.ndarray, omissions: np.ndarray, data: Dataset, n_jobs: int
    ) -> LeaveOutPredictions:
        """Predict from the candidates, and without each (n_omissions, n_attributes) mask."""
        rows, split, columns = self._take_rows(data)
        rows = rows.select_attributes(is_candidate[columns])
        columns = columns[is_candidate[columns]]
        context = RunContext(self.trial.seed, n_jobs)
        predictions, terms = self.trial.learner.predict_without(
            rows, split, omissions[:, columns], context, self._take_earlier_fits(columns)
        )
        decisions = apply_decision_weights(predictions, self.decision_weights)
        return LeaveOutPredictions(decisions, terms)

    def _take_rows(self, data: Dataset) -> tuple[Dataset, Split, np.ndarray]:
        """Return the fold's rows, their split, and the index in `data` of each of their columns."""
        train = sample_rows(data.take(self.split.train), MAX_TRAINING_ROWS, self.trial.seed)
        train = apply_class_weight(train, self.trial.class_weight)
        columns = compute_canonical_order(train)
        rows = self.encoding.apply(train.append_rows(data.take(self.split.test)))
        split = Split(np.arange(train.n_rows), np.arange(train.n_rows, rows.n_rows))
        return rows.reorder_attributes(columns), split, columns

    def _take_earlier_fits(self, columns: np.ndarray) -> list[EarlierFit]:
        return [EarlierFit(mask[columns], best_params) for mask, best_params in self.earlier_fits]


def plan_refits(trial: Trial, folds: OuterFolds, *earlier: TrialResult) -> list[FoldRefit]:
    """Plan a refit for each fold, which may reuse that fold's tuning in the `earlier` trials."""
    rows_per_split = MAX_TEST_ROWS // len(folds.splits) + 1
    refits = []
    for index, split in enumerate(folds.splits):
        split = split._replace(test=split.test[slice_evenly(len(split.test), rows_per_split)])
        results = [result.folds[index] for result in earlier]
        fits = [EarlierFit(result.mask, result.best_params) for result in results]
        weights = results[0].decision_weights if results else NO_DECISION_WEIGHTS
        refits.append(FoldRefit(trial, split, folds.encodings[index], fits, weights))
    return refits


def run_refits(
    stage: str, functions: Iterable[Callable[..., Predictions]], data: Dataset, runner: Runner
) -> Predictions:
    """Run one function for each fold, and join their (n_subsets, n_test_rows) predictions."""
    jobs = [Job(function, data) for function in functions]
    parts = zip(*runner.run(stage, jobs), strict=True)
    return Predictions(*(np.concatenate(by_fold, axis=1) for by_fold in parts))
