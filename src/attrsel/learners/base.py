"""The `Learner` interface, and the `RunContext` in which a fit or a selection runs."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from attrsel.data.dataset import Dataset, compute_dummy_prediction
from attrsel.model_selection.splits import Split
from attrsel.stats.loss_increase import compute_row_terms
from attrsel.utils.parallel import map_on_threads, raise_if_stopped

MAX_TUNING_ROWS = 12_000  # More rows would not change which network is chosen.
MAX_TRAINING_ROWS = 300_000  # Networks this small gain nothing from more rows.

# A rough model of the single-core time to tune networks and select with them.
_FIXED_SECONDS = 0.1
_SECONDS_PER_CELL = 4e-6
_ROW_OVERHEAD_CELLS = 40  # the cost of a row beyond its inputs


def estimate_fit_seconds(data: Dataset) -> float:
    n_cells = min(data.n_rows, MAX_TUNING_ROWS) * (data.n_attributes + _ROW_OVERHEAD_CELLS)
    return _FIXED_SECONDS + _SECONDS_PER_CELL * n_cells


@dataclass(frozen=True)
class RunContext:
    """The seed, threads and time budget. Without a deadline, a result depends on `seed` alone.

    `has_reduced_budget` is decided in advance: one inner split, two tuning candidates, fewer
    iterations, two ensemble members, and elimination by halves among many attributes. Once
    `is_past_deadline`, tuning and subset searches stop, and elimination proceeds by halves.
    """

    seed: int = 0
    n_jobs: int = 1
    deadline: float = math.inf  # a `time.time` value
    has_reduced_budget: bool = False
    # Contexts with the same dictionary reuse tuning results; see `mlp.tuning.tune_and_cache`.
    tuning_cache: dict[Any, Any] | None = field(default=None, compare=False, repr=False)

    def with_time_budget(self, seconds: float, data: Dataset) -> Self:
        """Set the deadline, and reduce the budget if a fit to `data` would exceed `seconds`."""
        deadline = min(self.deadline, time.time() + seconds)
        is_reduced = self.has_reduced_budget or seconds < estimate_fit_seconds(data) / self.n_jobs
        return replace(self, deadline=deadline, has_reduced_budget=is_reduced)

    @property
    def is_past_deadline(self) -> bool:
        return time.time() > self.deadline


class Predictor(Protocol):
    def predict(self, values: np.ndarray) -> np.ndarray:
        """Map (n_rows, n_attributes) to (n_rows,) numbers or (n_rows, n_classes) probabilities."""


PredictorT = TypeVar("PredictorT", bound=Predictor, covariant=True)


class EarlierFit(NamedTuple):
    """A fit to the same training rows, whose tuned hyperparameters a learner may reuse."""

    mask: np.ndarray  # (n_attributes,): the attributes that it was fitted to
    best_params: Any  # from `Learner.get_best_params`


class LeaveOutPredictions(NamedTuple):
    # (1 + n_omissions, n_test_rows[, n_classes]). The first entry omits nothing.
    predictions: np.ndarray
    terms: np.ndarray  # (n_omissions, 3, n_test_rows), from `compute_row_terms`


class Learner(ABC, Generic[PredictorT]):
    """A learning algorithm. Subclasses are frozen dataclasses whose fields are hyperparameters."""

    folds_per_job: ClassVar[int] = 1  # the number of datasets to pass to `fit_many` at once
    needs_weka_folds: ClassVar[bool] = False  # so that its scores are comparable with Weka's
    runs_external_code: ClassVar[bool] = False  # code that attrsel's fingerprint does not cover

    @property
    @abstractmethod
    def title(self) -> str:
        """Its name in a sentence."""

    @property
    @abstractmethod
    def short_title(self) -> str:
        """Its name in a column heading."""

    @property
    def holds_gil(self) -> bool:
        """Whether a fit holds the GIL long enough to justify starting processes."""
        return False

    @property
    def is_default_network(self) -> bool:
        """Whether it is, or contains, the default networks, for which there are fast paths."""
        return False

    def supports(self, data: Dataset) -> bool:
        """Return whether it can learn the target of `data` from its attributes."""
        return True

    @abstractmethod
    def fit(self, data: Dataset, context: RunContext) -> PredictorT:
        """Fit a predictor to all rows of `data`."""

    def fit_many(self, datasets: Sequence[Dataset], context: RunContext) -> Sequence[PredictorT]:
        """Fit each dataset. A learner that is faster on a batch overrides this."""
        return [self.fit(data, context) for data in datasets]

    def get_best_params(self, predictor: Any) -> Any:
        """Return the tuned hyperparameters as an opaque, JSON-serialisable value, or None."""
        return None

    def mask_invalid_values(self, predictor: Any, values: np.ndarray) -> np.ndarray:
        """Return `values` with NaN wherever `predictor` treats a value as missing."""
        return values

    def predict_subsets(
        self,
        data: Dataset,
        split: Split,
        masks: np.ndarray,
        context: RunContext,
        earlier_fits: Sequence[EarlierFit] = (),
    ) -> np.ndarray:
        """Fit each of the (n_subsets, n_attributes) `masks`, and predict the split's test rows.

        Return (n_subsets, n_test_rows[, n_classes]). An empty subset gets the dummy prediction.
        `earlier_fits` is (), (all attributes,) or (selected attributes, all attributes).
        """
        training = data.take(split.train)
        test_values = data.values[split.test]
        masks, inverse = np.unique(masks, axis=0, return_inverse=True)
        dummy = compute_dummy_prediction(training)
        predictions = np.full((len(masks), len(test_values), *dummy.shape), dummy)

        def predict_batch(indices: np.ndarray) -> None:
            raise_if_stopped()
            datasets = [training.select_attributes(mask) for mask in masks[indices]]
            predictors = self.fit_many(datasets, replace(context, n_jobs=1))
            for index, predictor in zip(indices, predictors, strict=True):
                predictions[index] = predictor.predict(test_values[:, masks[index]])

        nonempty = np.flatnonzero(masks.any(axis=1))
        size = self.folds_per_job
        batches = [nonempty[start : start + size] for start in range(0, len(nonempty), size)]
        list(map_on_threads(predict_batch, batches, context.n_jobs))
        return np.asarray(predictions[inverse])

    def predict_without(
        self,
        data: Dataset,
        split: Split,
        omissions: np.ndarray,
        context: RunContext,
        earlier_fits: Sequence[EarlierFit] = (),
    ) -> LeaveOutPredictions:
        """Fit all attributes, then all but each of the (n_omissions, n_attributes) `omissions`."""
        from attrsel.data.scaling_kernels import fit_scaling  # Predicting must not import Numba.

        masks = np.vstack([np.ones(data.n_attributes, bool), ~omissions])
        predictions = self.predict_subsets(data, split, masks, context)
        outputs, targets = predictions, data.target[split.test]
        if not data.is_classification:  # A skewed target is compared on the logarithmic scale.
            training = data.take(split.train)
            scaling = fit_scaling(training.target[:, None], training.row_weights, "log")
            outputs = scaling.transform(predictions[..., None])
            targets = scaling.transform(targets[:, None])[:, 0]
        terms = compute_row_terms(outputs[:, None], targets, data.n_classes, len(split.train))
        return LeaveOutPredictions(predictions, terms)
