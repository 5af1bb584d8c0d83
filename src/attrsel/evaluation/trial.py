"""A trial: one selector and one learner, run on outer folds or on all rows."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from attrsel.data.dataset import ClassWeight, Dataset, apply_class_weight
from attrsel.learners.base import Learner, Predictor, RunContext
from attrsel.learners.ensemble.model import BlendedEnsemble
from attrsel.learners.formula import FormulaLearner
from attrsel.learners.mlp.learner import NetworkLearner
from attrsel.learners.thresholds import fit_decision_weights
from attrsel.learners.trees.forest import ForestModel
from attrsel.learners.trees.learner import ForestLearner
from attrsel.metrics.decisions import NO_DECISION_WEIGHTS, Predictions, apply_decision_weights
from attrsel.metrics.scores import Metric, choose_default_metric
from attrsel.model_selection.column_encoding import ColumnEncoding
from attrsel.model_selection.splits import Split
from attrsel.selectors.base import Selector
from attrsel.selectors.problem import Constraints, SelectionProblem
from attrsel.selectors.selection import Selection

FORMULA = "formula"
FOREST = "forest"
# The models that a trial can score beside its own. Each is fitted only if the predictor lacks it.
MEMBER_LEARNERS: dict[str, Learner[Predictor]] = {
    FORMULA: FormulaLearner(),
    FOREST: ForestLearner(),
}


class TrialFit(NamedTuple):
    predictor: Predictor
    members: dict[str, Predictor]  # by `Trial.member_names`
    decision_weights: np.ndarray


class FoldResult(NamedTuple):
    predictions: np.ndarray  # (n_test_rows,) or (n_test_rows, n_classes) probabilities
    member_predictions: np.ndarray  # the same for each of `Trial.member_names`, stacked
    decision_weights: np.ndarray
    mask: np.ndarray  # (n_attributes,)
    importance: np.ndarray  # (n_attributes,)
    ranks: np.ndarray  # (n_attributes,), or empty if the selection has none
    n_inputs: int  # the selected attributes, or their components
    best_params: Any  # the learner's tuned hyperparameters, or None
    seconds: float = 0.0


@dataclass(frozen=True)
class TrialResult:
    folds: list[FoldResult]

    @cached_property
    def held_out(self) -> Predictions:
        """In the order of `OuterFolds.test_rows`."""
        decisions = [apply_decision_weights(f.predictions, f.decision_weights) for f in self.folds]
        probabilities = [fold.predictions for fold in self.folds]
        return Predictions(np.concatenate(decisions), np.concatenate(probabilities))

    @property
    def predictions(self) -> np.ndarray:
        """What the primary metric scores."""
        return self.held_out.decisions

    def get_member(self, index: int) -> "TrialResult":
        folds = [fold._replace(predictions=fold.member_predictions[index]) for fold in self.folds]
        return TrialResult(folds)

    @property
    def masks(self) -> np.ndarray:
        """(n_folds, n_attributes)."""
        return np.array([fold.mask for fold in self.folds])

    @property
    def mean_selected_count(self) -> float:
        return float(self.masks.sum(axis=1).mean())

    @property
    def mean_input_count(self) -> float:
        return float(np.mean([fold.n_inputs for fold in self.folds]))


@dataclass(frozen=True)
class Trial:
    selector: Selector
    learner: Learner[Predictor]  # is fitted to the selected attributes
    constraints: Constraints = field(default_factory=Constraints)
    seed: int = 0
    time_budget: float = math.inf  # seconds for one selection and one fit, half each
    metric: str | None = None  # to select by; None for the default of the training rows
    class_weight: ClassWeight = None
    selection_learner: Learner[Predictor] = field(default_factory=NetworkLearner)  # scores subsets
    tuning_cache: dict[Any, Any] | None = None  # shared by trials that tune on the same rows
    decision_metric: Metric | None = None  # to learn a decision threshold for
    member_names: tuple[str, ...] = ()

    @property
    def runs_external_code(self) -> bool:
        parts = self.selector, self.learner, self.decision_metric
        return any(part is not None and part.runs_external_code for part in parts)

    def select(self, data: Dataset, n_jobs: int) -> Selection:
        # Class weights must not hide that a class is rare.
        metric = self.metric or choose_default_metric(data)
        data = apply_class_weight(data, self.class_weight)
        context = self._create_context(data, n_jobs)
        problem = SelectionProblem(data, self.constraints, context, metric, self.selection_learner)
        selection = self.selector.select(problem)
        # Subset searches ignore feature groups (`bundle`), so complete any that they split.
        return replace(selection, mask=problem.reduce_groups(selection.mask, np.logical_or))

    def fit(self, selection: Selection, data: Dataset, n_jobs: int) -> TrialFit:
        reduced = self._reduce(selection, data)
        predictor = self.learner.fit(reduced, self._create_context(reduced, n_jobs))
        return self._build_trial_fit(predictor, reduced, n_jobs)

    def run_folds(
        self, folds: Sequence[tuple[Split, ColumnEncoding]], data: Dataset, n_jobs: int
    ) -> list[FoldResult]:
        """Select and fit on each fold's training rows, and only then predict its test rows."""
        start_time = time.perf_counter()
        train_sets = [encoding.apply(data.take(split.train)) for split, encoding in folds]
        selections = [self.select(rows, n_jobs) for rows in train_sets]
        reduced = list(map(self._reduce, selections, train_sets))
        predictors = self.learner.fit_many(reduced, self._create_context(reduced[0], n_jobs))

        results = []
        fits = map(self._build_trial_fit, predictors, reduced, repeat(n_jobs))
        for (split, encoding), selection, fit in zip(folds, selections, fits, strict=True):
            test_set = selection.reduce(encoding.apply(data.take(split.test)))
            values = self.learner.mask_invalid_values(fit.predictor, test_set.values)
            result = FoldResult(
                predictions=fit.predictor.predict(values),
                member_predictions=np.array(
                    [item.predict(values) for item in fit.members.values()]
                ),
                decision_weights=fit.decision_weights,
                mask=selection.mask,
                importance=selection.importance,
                ranks=np.empty(0, np.intp) if selection.ranks is None else selection.ranks,
                n_inputs=test_set.n_attributes,
                best_params=self.learner.get_best_params(fit.predictor),
            )
            results.append(result)
        seconds = (time.perf_counter() - start_time) / len(folds)
        return [result._replace(seconds=seconds) for result in results]

    def _build_trial_fit(self, predictor: Predictor, data: Dataset, n_jobs: int) -> TrialFit:
        """Add the members and the decision weights to a `predictor` that was fitted to `data`."""
        learner, context = self.learner, self._create_context(data, n_jobs)
        members: dict[str, Predictor] = {}
        if isinstance(predictor, BlendedEnsemble):
            members[FORMULA] = predictor.formula
            if predictor.forest is not None:
                members[FOREST] = ForestModel(predictor.encoder, predictor.forest)
        for name in set(self.member_names) - set(members):
            values = learner.mask_invalid_values(predictor, data.values)
            members[name] = MEMBER_LEARNERS[name].fit(replace(data, values=values), context)

        weights = NO_DECISION_WEIGHTS
        # Weka's perceptron and a user's estimator make their own decisions.
        has_own_rule = learner.needs_weka_folds or learner.runs_external_code
        if self.decision_metric is not None and not has_own_rule:
            weights = fit_decision_weights(learner, predictor, data, self.decision_metric, context)
        return TrialFit(predictor, {name: members[name] for name in self.member_names}, weights)

    def _create_context(self, data: Dataset, n_jobs: int) -> RunContext:
        context = RunContext(self.seed, n_jobs, tuning_cache=self.tuning_cache)
        return context.with_time_budget(self.time_budget / 2, data)

    def _reduce(self, selection: Selection, data: Dataset) -> Dataset:
        return apply_class_weight(selection.reduce(data), self.class_weight)
