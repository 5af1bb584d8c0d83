"""The metrics and class weights of a study, from the options `metric` and `class_weight`."""

from typing import Any, NamedTuple

import numpy as np

from attrsel.config import SelectionConfig
from attrsel.data.dataset import BALANCED, ClassWeight, Dataset, resolve_class_weight
from attrsel.metrics.decisions import THRESHOLD_METRICS, has_optimal_threshold
from attrsel.metrics.scores import (
    METRICS,
    WEIGHTED_ACCURACY,
    Metric,
    MetricSet,
    build_metrics,
    choose_default_metric,
    get_task,
    make_near_perfect_predictions,
    make_weighted_accuracy,
)
from attrsel.model_selection.outer_folds import OuterFolds
from attrsel.preparation.table import PreparedTable
from attrsel.stats.scoring import Scorer
from attrsel.utils.exceptions import InputError, format_option

CALLABLE_KEY = "scorer"  # the metric key of a scorer that has no name


class ScoringConfig(NamedTuple):
    metrics: MetricSet
    class_weight: ClassWeight
    selection_metric: str | None  # None for the default of each fold's training rows
    decision_metric: Metric | None = None  # the primary metric, if it needs a decision threshold

    def get_tolerance_metric(self) -> str:
        """Return the metric in whose units `tolerance` applies, in every fold."""
        primary_metric = self.metrics.primary_metric
        if primary_metric == WEIGHTED_ACCURACY:
            return "accuracy"  # The selector's rows are weighted already.
        if primary_metric not in METRICS:
            raise InputError(
                f"{format_option('tolerance')} needs one of attrsel's own metrics, "
                f"and not a scorer; got {primary_metric!r}."
            )
        return primary_metric


def build_scoring_config(
    table: PreparedTable, config: SelectionConfig, folds: OuterFolds | None = None
) -> ScoringConfig:
    data = table.data
    metrics = build_metrics(data)
    key = _normalise_metric_key(config.metric)
    if key == "mdmre":
        raise InputError(
            f"{format_option('metric', key)} is not supported, since a median has no jackknife "
            "interval. It is reported with any other metric; mmre and pred25 are the nearest."
        )
    class_weight = config.class_weight
    if class_weight is None and key == "balanced_accuracy" and data.is_classification:
        class_weight = BALANCED  # This is how a learner optimises that metric.
    class_weight = resolve_class_weight(class_weight, table.target.levels)
    if isinstance(class_weight, tuple):
        metrics[WEIGHTED_ACCURACY] = make_weighted_accuracy(np.array(class_weight))

    if key is None and class_weight is not None:
        key = "balanced_accuracy" if class_weight == BALANCED else WEIGHTED_ACCURACY
    elif key is not None and key not in metrics:
        choices = [choice for choice in metrics if choice != "mdmre"]
        metrics[key] = _wrap_sklearn_scorer(key, config.metric, data, choices)
    metric_set = MetricSet(key or choose_default_metric(data), metrics)

    # In time order only the later rows are scored, and their target may be constant.
    scored = data if folds is None or data.times is None else folds.data.take(folds.test_rows)
    if config.metric is not None:
        check_metric_defined(metric_set, scored, table.target.name)
    elif not np.ptp(scored.target):
        metric_set = MetricSet("accuracy" if data.is_classification else "mae", metrics)
    # Class weights already state what each error costs.
    primary = metrics[metric_set.primary_metric]
    needs_threshold = class_weight is None and (
        key in THRESHOLD_METRICS
        or (primary.runs_external_code and has_optimal_threshold(primary, data))
    )
    selection_metric = key if key in METRICS else None
    return ScoringConfig(
        metric_set, class_weight, selection_metric, primary if needs_threshold else None
    )


def _normalise_metric_key(metric: Any) -> str | None:
    if metric is None:
        return None
    if callable(metric):
        return CALLABLE_KEY
    key = str(metric).strip().lower().replace("-", "_").replace(" ", "_")
    return "auc" if key == "roc_auc" else key


def _wrap_sklearn_scorer(key: str, metric: Any, data: Dataset, builtin_keys: list[str]) -> Metric:
    from sklearn.metrics import get_scorer_names

    from attrsel.metrics.sklearn_scorer import make_scorer_metric

    if not callable(metric) and (key in METRICS or key not in get_scorer_names()):
        raise InputError(
            f"There is no metric {metric!r} for {get_task(data)}. "
            f"Choose from: {', '.join(builtin_keys)}; or name one of scikit-learn's scorers."
        )
    return make_scorer_metric(key, metric if callable(metric) else key, data)


def check_metric_defined(metrics: MetricSet, data: Dataset, target: str) -> None:
    """Raise, before anything is fitted, if the primary metric is undefined for these targets."""
    if not Scorer.from_table(data, metrics).can_score(make_near_perfect_predictions(data)):
        key = metrics.primary_metric
        cause = ", as some are not positive" if key in ("mmre", "pred25") else ""
        raise InputError(
            f"{key} is undefined for these values of {target!r}{cause}. "
            f"Choose another {format_option('metric')}."
        )
