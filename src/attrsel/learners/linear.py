"""Linear learners: logistic and ridge regression, and the effort baselines ATLM and LP4EE."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from attrsel.data.dataset import Dataset
from attrsel.data.encoding import DesignMatrix, Encoder
from attrsel.data.scaling import TINY, compute_skewness, standardise
from attrsel.data.scaling_kernels import fit_encoder
from attrsel.learners.base import Learner, Predictor, RunContext
from attrsel.learners.dummy import MedianLearner
from attrsel.learners.formula import to_linear_model
from attrsel.learners.linear_model import LinearModel
from attrsel.learners.mlp.folds import EncodedFolds
from attrsel.learners.mlp.networks import Architecture, NetworkBatch
from attrsel.learners.mlp.training import TrainingConfig, train_networks
from attrsel.model_selection.splits import make_train_only_split, sample_rows

MAX_ROWS = 20_000  # More rows would barely change a linear model.
MAX_DENSE_CELLS = 100_000  # Above this, one-hot columns multiply faster as a sparse matrix.
LOGISTIC_TRAINING = TrainingConfig(max_iter=100, tol=1e-5)  # about as precise as scikit-learn's
RIDGE_ALPHAS = np.logspace(-3, 4, 15)  # from almost no shrinkage to almost total

IDENTITY, SQUARE_ROOT, LOGARITHM = range(3)  # ATLM's transforms
SKEWNESS_DECIMALS = 9  # A binary column's transforms then tie, and the identity wins.
MIN_SINGULAR_VALUE = 1e-7  # Columns collinear to this tolerance share one coefficient.
# These two keep ATLM's prediction finite for any new row.
MAX_SCALED_INPUT = 1e6
MAX_LOG_EXTRAPOLATION = 20
# Beyond these two, LP4EE would take longer than the networks that it is a baseline for.
MAX_LP4EE_ROWS = 2000
MAX_LP4EE_ATTRIBUTES = 200


def build_input_matrix(encoder: Encoder, values: np.ndarray) -> Any:
    """Return a network's (n_rows, n_inputs) inputs as one dense or sparse matrix."""
    from scipy.sparse import csr_array

    dense, active_inputs = encoder.encode(values)
    n_rows, n_dense = dense.shape
    if not active_inputs.size:
        return np.column_stack([dense, np.zeros(n_rows)])
    entries = np.hstack([dense, np.ones(active_inputs.shape)])
    columns = np.hstack([np.broadcast_to(np.arange(n_dense), dense.shape), active_inputs])
    row_starts = entries.shape[1] * np.arange(n_rows + 1)
    shape = n_rows, encoder.layout.n_inputs
    matrix = csr_array((entries.ravel(), columns.ravel(), row_starts), shape)
    return matrix.toarray() if n_rows * shape[1] <= MAX_DENSE_CELLS else matrix


@dataclass(frozen=True)
class LogisticLearner(Learner[LinearModel]):
    """scikit-learn's LogisticRegression(C=1), trained as a network with only the linear path."""

    title = "logistic regression"
    short_title = "Logistic"

    def supports(self, data: Dataset) -> bool:
        return data.is_classification

    def fit(self, data: Dataset, context: RunContext) -> LinearModel:
        data = sample_rows(data, MAX_ROWS)
        folds = EncodedFolds.from_splits(data, [make_train_only_split(data)], "standard")
        n_outputs = folds.n_outputs
        architecture = Architecture(folds.layout.n_inputs, n_outputs, n_outputs, (0,))
        initial = NetworkBatch(architecture, np.zeros((1, *architecture.weight_shape), np.float32))
        initial.layers[-1][0, :n_outputs] = np.eye(n_outputs)
        trained = train_networks(folds, initial, np.zeros(1, np.intp), 1.0, LOGISTIC_TRAINING)
        return to_linear_model(trained.networks, folds.encoders[0])


@dataclass(frozen=True)
class LinearLearner(Learner[LinearModel]):
    """Logistic regression, or ridge regression with logarithms and a leave-one-out penalty."""

    title = "a linear model"
    short_title = "Linear"

    def fit(self, data: Dataset, context: RunContext) -> LinearModel:
        if data.is_classification:
            return LogisticLearner().fit(data, context)
        from sklearn.linear_model import RidgeCV

        data = sample_rows(data, MAX_ROWS)
        encoder = fit_encoder(data, "log")
        inputs = build_input_matrix(encoder, data.values)
        ridge = RidgeCV(RIDGE_ALPHAS).fit(inputs, encoder.encode_target(data.target), data.weights)
        return LinearModel(encoder, ridge.coef_[:, None], np.atleast_1d(ridge.intercept_))


@dataclass(frozen=True)
class _PowerTransform:
    """Each column's least skewed form. This rule is ATLM's definition, so it is no `Scaling`."""

    forms: np.ndarray  # (n_columns,): IDENTITY, SQUARE_ROOT or LOGARITHM
    minima: np.ndarray  # (n_columns,): replace new values outside the form's domain

    @classmethod
    def fit(cls, values: np.ndarray) -> Self:
        minima = values.min(axis=0)
        is_valid = {IDENTITY: np.isfinite(minima), SQUARE_ROOT: minima >= 0, LOGARITHM: minima > 0}
        skewness = np.full((len(is_valid), len(minima)), np.inf)
        for form, columns in is_valid.items():
            transformed = _apply_form(values[:, columns], form, minima[columns])
            scores = standardise(transformed).scores
            skewness[form, columns] = compute_skewness(scores, np.ones(len(values)), transformed)
        return cls(np.abs(skewness).round(SKEWNESS_DECIMALS).argmin(axis=0), minima)

    def transform(self, values: np.ndarray) -> np.ndarray:
        transformed = values.copy()
        for form in SQUARE_ROOT, LOGARITHM:
            columns = self.forms == form
            transformed[:, columns] = _apply_form(values[:, columns], form, self.minima[columns])
        return transformed


def _apply_form(values: np.ndarray, form: int, minima: np.ndarray) -> np.ndarray:
    if form == SQUARE_ROOT:
        return np.sqrt(np.where(values < 0, minima, values))
    if form == LOGARITHM:
        return np.log(np.where(values > 0, values, minima))
    return values


def _build_columns(design: DesignMatrix, power: _PowerTransform, values: np.ndarray) -> np.ndarray:
    numeric = power.transform(design.get_numeric_values(values))
    return np.hstack([numeric, design.one_hot.transform(values)])


@dataclass(frozen=True)
class ATLMModel:
    design: DesignMatrix
    power: _PowerTransform
    mean: np.ndarray  # (n_columns,)
    scale: np.ndarray  # (n_columns,); infinite for a constant column, which becomes 0
    coefficients: np.ndarray  # (n_columns,)
    intercept: float
    target_form: int
    max_target: float  # in `target_form`

    def predict(self, values: np.ndarray) -> np.ndarray:
        scaled = (_build_columns(self.design, self.power, values) - self.mean) / self.scale
        inputs = np.clip(scaled, -MAX_SCALED_INPUT, MAX_SCALED_INPUT)
        outputs = inputs @ self.coefficients + self.intercept
        if self.target_form == LOGARITHM:
            return np.exp(np.minimum(outputs, self.max_target + MAX_LOG_EXTRAPOLATION))
        return np.maximum(outputs, 0) ** 2 if self.target_form == SQUARE_ROOT else outputs


@dataclass(frozen=True)
class ATLM(Learner[ATLMModel]):
    """The automatically transformed linear model (Whigham, Owen and MacDonell 2015).

    Ordinary least squares, after a `_PowerTransform` of the columns and the target.
    """

    title = "a linear regression (ATLM)"
    short_title = "ATLM"

    def supports(self, data: Dataset) -> bool:
        return not data.is_classification

    def fit(self, data: Dataset, context: RunContext) -> ATLMModel:
        data = sample_rows(data, MAX_ROWS)
        design = DesignMatrix.fit(data, "impute", drop_first=True)
        power = _PowerTransform.fit(design.get_numeric_values(data.values))
        columns = _build_columns(design, power, data.values)
        mean = np.average(columns, axis=0, weights=data.weights)
        max_deviation = np.maximum(np.abs(columns - mean).max(axis=0), TINY)
        scale = np.where(np.ptp(columns, axis=0) > 0, max_deviation, np.inf)

        target_power = _PowerTransform.fit(data.target[:, None])
        target = target_power.transform(data.target[:, None])[:, 0]
        intercept = float(np.average(target, weights=data.weights))
        sqrt_weights = np.sqrt(data.row_weights)
        X = (columns - mean) / scale * sqrt_weights[:, None]
        y = (target - intercept) * sqrt_weights
        coefficients = np.linalg.lstsq(X, y, rcond=MIN_SINGULAR_VALUE)[0]
        form = int(target_power.forms[0])
        return ATLMModel(design, power, mean, scale, coefficients, intercept, form, target.max())


@dataclass(frozen=True)
class LP4EEModel:
    design: DesignMatrix
    is_used: np.ndarray  # (n_columns,); False for a column of zeros
    column_scales: np.ndarray  # (n_used,)
    coefficients: np.ndarray  # (n_used,): from scaled columns to the scaled target
    target_scale: float

    def predict(self, values: np.ndarray) -> np.ndarray:
        scaled = self.design.transform(values)[:, self.is_used] / self.column_scales
        return scaled @ self.coefficients * self.target_scale


@dataclass(frozen=True)
class LP4EE(Learner[Predictor]):
    """Least absolute errors with non-negative coefficients (Sarro and Petrozziello 2018)."""

    title = "a median regression (LP4EE)"
    short_title = "LP4EE"

    def supports(self, data: Dataset) -> bool:
        has_positive_target = not data.is_classification and data.target.min() > 0
        return has_positive_target and data.n_attributes <= MAX_LP4EE_ATTRIBUTES

    def fit(self, data: Dataset, context: RunContext) -> Predictor:
        from scipy.optimize import linprog

        data = sample_rows(data, MAX_LP4EE_ROWS)
        design = DesignMatrix.fit(data, "impute")
        columns = design.transform(data.values)
        # The solver's tolerances are absolute, so columns and target are scaled into [-1, 1].
        is_used = np.asarray(columns.any(axis=0))
        column_scales = np.abs(columns[:, is_used]).max(axis=0)
        target_scale = data.target.max()
        scaled = columns[:, is_used] / column_scales

        # The dual has a constraint for each column, whose shadow price is the coefficient.
        costs = -data.target / target_scale
        bounds = np.outer(data.row_weights, [-1, 1])
        solution = linprog(costs, A_ub=scaled.T, b_ub=np.zeros(scaled.shape[1]), bounds=bounds)
        if not solution.success:
            return MedianLearner().fit(data, context)
        return LP4EEModel(design, is_used, column_scales, -solution.ineqlin.marginals, target_scale)
