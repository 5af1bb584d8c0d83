"""Format 7 of the model file. Field names are JSON keys, so they must never be renamed.

In `model.json`, each array is the name of a .npy entry of the archive.
"""

from typing import Literal

import numpy as np
from msgspec import Struct

FORMAT_NAME = "attrsel-model"
FORMAT_VERSION = 7


class _Stored(Struct, frozen=True, forbid_unknown_fields=True):
    """A JSON object with exactly the declared keys."""


class Column(_Stored, frozen=True):
    """A cell's value is its number, its days since 1970, or the index of its level."""

    name: str
    kind: Literal["numeric", "nominal", "ordinal", "date"]
    levels: tuple[str, ...]
    missing_codes: tuple[float, ...]  # sentinels for a missing value


class ColumnFormat(_Stored, frozen=True):
    """How a column's text becomes values. docs/input-files.md has the rules."""

    kind: Literal["numeric", "date", "nominal"]
    missing_codes: tuple[str, ...]  # in lower case
    decimal_marks: str  # "", ".", "," or both
    thousands_mark: str
    table_marks: str  # the decimal marks in any column of the training table
    unit: str
    missing_units: tuple[str, ...]  # A number in one of these is missing.
    is_fraction: bool  # whether 12% is divided by `Units.percent_divisor`
    min_bare_percentage: float | None  # From here up, a number has omitted its "%".
    duration_fields: Literal["h:m", "m:s"] | None
    max_magnitude: float | None
    date_order: Literal["dmy", "mdy"] | None
    has_dotted_dates: bool
    first_year: int | None  # of the hundred years that two digits can denote
    aliases: dict[str, str]  # the level for each variant spelling, or "" for a missing value
    spellings: dict[str, str] = {}  # the level of each other text in the training column
    is_duration: bool = False


class Units(_Stored, frozen=True):
    percent_divisor: float  # The text 12% is 12 divided by this.
    seconds_per_duration: float  # A duration is its seconds divided by this.


class TrainingRanges(_Stored, frozen=True):
    lowest: np.ndarray  # (n_attributes,), as are the others
    typical: np.ndarray
    highest: np.ndarray


class Components(_Stored, frozen=True):
    """Numeric variables that replace the attributes: (columns − mean) @ loadings.

    A nominal attribute of over two levels gives a column for each level, and any other gives one.
    """

    fill_values: np.ndarray  # (n_attributes,), for missing values
    mean: np.ndarray  # (n_columns,)
    loadings: np.ndarray  # (n_columns, n_components)


class Scaling(_Stored, frozen=True):
    """(f(x) − centre) / scale, where f(x) is x, or ln(x + offset) if `is_logged`.

    Below x + offset = knee, the logarithm continues along its tangent. A scaled input is clipped
    to 3 beyond the scaled `lowest` and `highest`. Each array is (n_variables,).
    """

    is_logged: np.ndarray
    offset: np.ndarray
    knee: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray


class Encoding(_Stored, frozen=True, kw_only=True):
    """From the attributes, or their components, to a model's inputs. These are, in order:

    1. each variable that is not nominal, scaled, and 0 where it is missing;
    2. for each variable in `missing_flags`, 1 where it is missing;
    3. for each factor, an indicator of each of its `seen_levels`.

    The factors are the nominal variables and the entries of `calendar`, in the variables' order.
    Monday and January are level 0.
    """

    scaling: Scaling
    missing_flags: list[int]  # indices into the variables
    seen_levels: list[list[int | None]]  # None is the missing value, and comes first
    calendar: list[tuple[int, Literal["weekday", "month"]]] = []  # from format 7


class Inputs(Encoding, frozen=True, kw_only=True):
    mean: np.ndarray  # (n_inputs,), over the training rows; for saliency measures
    mean_square: np.ndarray


class Layer(_Stored, frozen=True):
    weights: np.ndarray  # (n_networks, n_sources, n_units)
    biases: np.ndarray  # (n_networks, n_units)


class Networks(_Stored, frozen=True):
    """Tanh networks whose outputs are averaged. The last layer has no activation function."""

    layers: list[Layer]
    n_linear_units: int  # The first units of each hidden layer are linear, and the rest tanh.
    # Multiplies the logits before the softmax. One output is the log-odds of the second class.
    inverse_temperature: float


class PiecewiseEncoding(_Stored, frozen=True):
    """Feature i is (clip(input[source[i]], lower[i], upper[i]) − centre[i]) · slope[i]."""

    source: list[int]  # indices into the `Inputs`
    lower: np.ndarray  # (n_features,), as are the next three
    upper: np.ndarray
    centre: np.ndarray
    slope: np.ndarray
    covariance: np.ndarray  # (n_features, n_features), over the training rows; for saliency


class ReluNetwork(_Stored, frozen=True):
    ramps: PiecewiseEncoding
    layers: list[Layer]  # of one network, with max(0, x) after each but the last


class ReluBlend(_Stored, frozen=True):
    """The outputs are T(x) + share · (R(x) − T(x′)), before the temperature.

    T and R are the mean outputs of the `Networks` and of these. In x′, each scaled variable is
    clipped to its scaled `lowest` and `highest`.
    """

    networks: list[ReluNetwork]
    share: float


class Linear(_Stored, frozen=True):
    """The outputs are inputs @ coefficients + intercepts."""

    coefficients: np.ndarray  # (n_inputs, n_outputs)
    intercepts: np.ndarray  # (n_outputs,)


class Trees(_Stored, frozen=True):
    """The nodes of all trees. A row goes to the second child if its input exceeds the threshold.

    For a number, the output is the mean of the leaves' values. For classes, the logits are
    ln(that mean + 0.02), and two classes have one: the second minus the first.
    """

    roots: np.ndarray  # (n_trees,)
    inputs: np.ndarray  # (n_nodes,): an index into the `Inputs`, or −1 for a leaf
    thresholds: np.ndarray  # (n_nodes,); inputs are rounded to single precision first
    children: np.ndarray  # (n_nodes,): the first of two adjacent children, or a row of `values`
    values: np.ndarray  # (n_values, n_classes), or (n_values, 1)


class Blend(_Stored, frozen=True):
    """The other members, and their blend with the networks' outputs after the temperature.

    Let S be the weighted mean of the networks and the formula, and T the trees times `tree_gain`.
    Logits are inverse_temperature · (S + w · (T − S)), where w is `trees_weight`. With S′ for S
    clipped to the scaled target's range, a number is S′ + w · (T − S′) + (S − S′), with the last
    term clipped to ± `extrapolation_limit`.
    """

    formula: Linear
    trees: Trees | None  # None if `trees_weight` is 0
    networks_weight: float
    formula_weight: float
    trees_weight: float
    tree_gain: float
    inverse_temperature: float
    extrapolation_limit: float


class Formula(_Stored, frozen=True):
    inputs: Encoding
    target_scaling: Scaling | None
    linear: Linear


class Predictor(_Stored, frozen=True, kw_only=True):
    inputs: Inputs
    networks: Networks
    target_scaling: Scaling | None  # undone on the mean output; None for classes
    rectified: ReluBlend | None = None  # None if they did not lower the loss, and in format 1
    blend: Blend | None = None  # from format 7; None for networks alone


class Correction(Predictor, frozen=True, kw_only=True):
    """A residual model for rows in which `variable` holds an existing estimate of the target.

    Their mean output is the estimate, scaled as the target is, plus `share` times this prediction.
    An estimate is ignored if it is ≤ 0 for a positive target, or < 0 for a nonnegative one.
    """

    variable: int
    share: float


class ScaleTerm(_Stored, frozen=True):
    """A column's effects on a row's log error scales, below and above its prediction.

    A "number" interpolates between its points. A "label" has an effect at its points only, and a
    "blank" where the value is missing.
    """

    column: int  # 0 for the prediction, then the attributes, then the `optional` columns
    kind: Literal["number", "label", "blank"]
    points: np.ndarray  # (n_points,)
    effects: np.ndarray  # (n_points, 2)


class ScaleModel(_Stored, frozen=True, kw_only=True):
    quantiles: np.ndarray  # of the held-out errors at a scale of 1, evenly spaced from 0 to 1
    terms: list[ScaleTerm] = []
    factor_of_expected: float = 1.0


class Drift(_Stored, frozen=True):
    """The errors' mean over time, and its standard deviation."""

    times: np.ndarray
    centres: np.ndarray
    deviations: np.ndarray
    usual_time: float  # the default for a row without a time


class MissingSensitivity(_Stored, frozen=True):
    """Uncertainty x in these attributes adds the error variance |x @ root|²."""

    attributes: np.ndarray
    root: np.ndarray
    knows_blanks: np.ndarray  # whether a `ScaleTerm` covers the missing values instead


class ErrorDependence(_Stored, frozen=True):
    spread: float  # of the error common to all rows, in units of a row's error scale
    correlation: float  # between two errors in one group
    group_size: float  # mean over the training rows


class Intervals(ScaleModel, frozen=True, kw_only=True):
    """docs/intervals.md has the formulas. Format 1 lacks the fields that have a default."""

    are_log_ratios: bool  # ln(actual / predicted), or else actual − predicted
    is_never_negative: bool  # Predictions and bounds are clipped at 0.
    floor: float = 0.0  # the minimum of a ratio's denominator
    optional: list[Column] = []
    with_optional: ScaleModel | None = None  # for a row that has the columns of its terms
    group: str | None = None
    time: str | None = None
    drift: Drift | None = None
    n_errors: float | None = None
    limits: tuple[float, float] | None = None  # of a quantile times a scale
    reliance: MissingSensitivity | None = None
    sharing: ErrorDependence | None = None


class ErrorMoments(_Stored, frozen=True):
    """Of the errors of `Intervals`, or of half the Brier score. A loss is an absolute error."""

    mean_error: float
    error_std: float
    mean_loss: float
    loss_std: float


class HeldOut(_Stored, frozen=True):
    """The study's cross-validation, with which new rows are compared."""

    row_count: int
    primary_metric: str
    scores: dict[str, float | None]  # by the keys of `result.json`
    formula_scores: dict[str, float | None]
    moments: ErrorMoments
    group_column: str | None
    group_size: float  # mean over the rows
    correlation: float  # between two errors in one group


class StoredModel(Predictor, frozen=True, kw_only=True):
    target: Column
    label_type: Literal["text", "numbers", "booleans"]
    attributes: list[Column]
    units: Units
    ranges: TrainingRanges
    components: Components | None
    intervals: Intervals | None  # None for classes
    correction: Correction | None = None  # absent from format 1
    sorts_classes: bool = False  # from format 6: whether `predict_proba` sorts its columns
    formats: dict[str, ColumnFormat] = {}  # from format 7, by the column's name
    formula: Formula | None = None  # from format 7
    # From format 7: the class is the one whose probability times its weight is largest.
    decision_weights: list[float] = []
    formula_intervals: Intervals | None = None  # from format 7; None for classes
    held_out: HeldOut | None = None  # from format 7
