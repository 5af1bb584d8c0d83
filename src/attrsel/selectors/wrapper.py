"""The wrapper (Kohavi and John 1997): a subset's merit is a learner's cross-validated score."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from attrsel.learners.base import MAX_TUNING_ROWS
from attrsel.learners.mlp.folds import EncodedFolds
from attrsel.learners.mlp.training import NetworkSettings
from attrsel.model_selection.splits import resolve_inner_splits, sample_rows
from attrsel.selectors.base import SubsetSelector
from attrsel.selectors.problem import SelectionProblem
from attrsel.selectors.search.stopping import predict_learner_outputs
from attrsel.selectors.search.subsets import SubsetEvaluator
from attrsel.selectors.search.untuned import UntunedNetworks
from attrsel.selectors.selection import Selection
from attrsel.stats.significance import Jackknife
from attrsel.utils.exceptions import InputError, check_at_least
from attrsel.utils.options import Splits, are_splits

PENALTY_PER_ATTRIBUTE = 0.002  # times the empty subset's loss, so that none is added by chance
MAX_BATCH_VALUES = 20_000_000  # weights and outputs: 80 MB


@dataclass(frozen=True, kw_only=True)
class Wrapper(SubsetSelector):
    cv: int | Splits = 5
    network: NetworkSettings = field(default_factory=NetworkSettings)
    estimator: Any = None  # a scikit-learn estimator to use instead of the learner
    scoring: Any = None  # a scikit-learn scorer, or its name
    max_repeats: int = 1  # of the folds, for `estimator`

    description = "Search for the subset on which the learner cross-validates best"
    uses_learner = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not are_splits(self.cv):
            check_at_least(2, self.cv, "cv")
        check_at_least(1, self.max_repeats, "max_repeats")
        if self.estimator is not None and not hasattr(self.estimator, "fit"):
            raise InputError(f"estimator must be a scikit-learn estimator, not {self.estimator!r}.")
        if self.max_repeats > 1 and (self.estimator is None or are_splits(self.cv)):
            raise InputError("max_repeats needs a scikit-learn estimator, and an integer cv.")

    @property
    def runs_external_code(self) -> bool:
        return self.estimator is not None or self.scoring is not None or are_splits(self.cv)

    def select(self, problem: SelectionProblem) -> Selection:
        if self.estimator is None:
            return self.run_search(_CachedEvaluator(_LearnerScorer(self, problem)), problem)
        from attrsel.selectors.wrapper_estimator import EstimatorScorer, build_folds

        context = problem.context
        repeats = build_folds(problem.data, self.cv, self.max_repeats, context.seed)
        scorer = EstimatorScorer(self.estimator, self.scoring, problem.data, repeats, context)
        return self.run_search(_CachedEvaluator(scorer), problem)


class _LearnerScorer:
    """Scores subsets by minus the validation loss, or by `scoring` on the pooled predictions."""

    def __init__(self, wrapper: Wrapper, problem: SelectionProblem) -> None:
        context = problem.context
        settings = wrapper.network
        uses_networks = problem.learner.is_default_network
        if not uses_networks and settings != NetworkSettings():
            raise InputError("The wrapper scores with the learner, so network cannot be set too.")
        data = sample_rows(problem.data, MAX_TUNING_ROWS, context.seed)
        splits = resolve_inner_splits(wrapper.cv, data, context.seed)
        scaling_method = settings.scaling_method if uses_networks else "standard"
        self._problem = problem
        self._folds = EncodedFolds.from_splits(data, splits, scaling_method)
        self._networks = UntunedNetworks(self._folds, settings, context)
        self._metric = None
        self._penalty = 0.0
        if wrapper.scoring is None:
            (empty_loss,) = self._compute_losses(np.zeros((1, data.n_attributes), bool))
            self._penalty = PENALTY_PER_ATTRIBUTE * empty_loss
        else:
            from attrsel.metrics.sklearn_scorer import make_scorer_metric

            self._metric = make_scorer_metric("scoring", wrapper.scoring, data)
            self._rows = Jackknife(data, splits).rows

    def __call__(self, subsets: np.ndarray) -> np.ndarray:
        folds = self._folds
        per_subset = self._networks.n_weights + folds.data.n_rows * folds.n_outputs
        n_batches = min(len(subsets), 1 + len(subsets) * per_subset // MAX_BATCH_VALUES)
        losses = np.concatenate(list(map(self._compute_losses, np.array_split(subsets, n_batches))))
        return -losses - self._penalty * subsets.sum(axis=1)

    def _predict_outputs(self, subsets: np.ndarray) -> np.ndarray:
        """Return (n_subsets, n_held_out, n_outputs) validation outputs."""
        folds = self._folds
        if not self._problem.learner.is_default_network:
            return predict_learner_outputs(self._problem, folds, [subsets] * len(folds))
        return self._networks.predict_outputs(subsets)

    def _compute_losses(self, subsets: np.ndarray) -> np.ndarray:
        outputs = self._predict_outputs(subsets)
        if self._metric is None:
            return self._folds.compute_mean_loss(outputs)
        predictions = self._folds.decode_outputs(outputs)
        scores = [self._metric.compute(self._rows, values)[0] for values in predictions]
        return np.nan_to_num(-np.array(scores), nan=np.inf, posinf=np.inf)


class _CachedEvaluator(SubsetEvaluator):
    """Scores each subset only once, although searches revisit subsets."""

    def __init__(self, scorer: Callable[[np.ndarray], np.ndarray]) -> None:
        self._scorer = scorer
        self._merits: dict[bytes, float] = {}

    def score(self, subset: np.ndarray) -> float:
        return float(self.score_many(subset[None])[0])

    def score_many(self, subsets: np.ndarray) -> np.ndarray:
        keys = [np.packbits(subset).tobytes() for subset in subsets]
        pairs = zip(keys, subsets, strict=True)
        if new := {key: subset for key, subset in pairs if key not in self._merits}:
            self._merits.update(zip(new, self._scorer(np.array(list(new.values()))), strict=True))
        return np.array([self._merits[key] for key in keys])
