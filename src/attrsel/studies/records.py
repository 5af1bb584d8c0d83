"""The parts of a summary that several studies share."""

import os
from collections.abc import Iterable, Mapping, Sequence
from numbers import Number
from typing import TYPE_CHECKING, Any

import numpy as np

from attrsel.config import RunOptions
from attrsel.data.conversion import get_class_labels
from attrsel.learners.base import MAX_TRAINING_ROWS, MAX_TUNING_ROWS
from attrsel.metrics.scores import find_rare_class, get_task
from attrsel.preparation.table import PreparedTable
from attrsel.results.base import (
    DependenceRecord,
    LeakageRecord,
    OutlierRecord,
    RunRecord,
    ValidationRecord,
)
from attrsel.results.held_out import HeldOutRows
from attrsel.screening.findings import Finding
from attrsel.stats.significance import MAX_BLOCKS
from attrsel.utils.exceptions import format_command, format_flag
from attrsel.utils.fingerprint import get_library_versions
from attrsel.utils.monitor import Notice

if TYPE_CHECKING:  # `inspect` must not load the learners, which import Numba.
    from attrsel.evaluation.cross_validation import EvaluationPlan

OUTLIER_DIGITS = 10
MAX_LISTED_OUTLIERS = 100  # in each column
MIN_TRAINING_FRACTION = 0.45  # Only one large group leaves a fold with less, which is noted.
# For values that only Python can give.
PLACEHOLDERS = {"metric": "SCORER", "learner": "ESTIMATOR", "folds": "SPLITS"}


def get_table_fields(
    table: PreparedTable, findings: Iterable[Finding] | None = None
) -> dict[str, Any]:
    """Return the fields of a `TableRecord`. `findings` replaces those of screening."""
    screening = table.screening
    dependence = DependenceRecord(
        group=screening.group_column,
        near_copies=screening.has_near_duplicates,
        time=screening.time_column,
        synthetic_rows=screening.synthetic_row_count,
    )
    findings = screening.findings if findings is None else findings
    return {
        "data": table.name,
        "target": table.target.name,
        "task": get_task(table.data),
        "classes": list(table.target.levels),
        "rows": table.data.n_rows,
        "excluded": table.excluded,
        "suspects": tuple(map(_build_leakage_record, findings)),
        "strays": tuple(_build_outlier_records(table)),
        "dependence": dependence
        if dependence.affects_splits or dependence.synthetic_rows
        else None,
        "weight": table.roles.weight,
    }


def _build_leakage_record(finding: Finding) -> LeakageRecord:
    is_excluded = finding.action == "exclude"
    return LeakageRecord(
        columns=list(finding.columns),
        reason=str(finding.reason),
        verdict="certain" if is_excluded else "possible",
        option=None if is_excluded else finding.action,
    )


def _build_outlier_records(table: PreparedTable) -> Iterable[OutlierRecord]:
    dates = {attribute.name for attribute in table.attributes if attribute.kind == "date"}
    for column, rows, values in table.screening.outliers:
        if column in table.screening.reasons:
            continue
        listed, values = rows[:MAX_LISTED_OUTLIERS], values[:MAX_LISTED_OUTLIERS]
        labels = listed + 1 if table.row_labels is None else table.row_labels.take(listed)
        if column in dates:
            texts = values.astype(np.int64).astype("datetime64[D]").astype(str).tolist()
        else:
            texts = [f"{value:.{OUTLIER_DIGITS}g}" for value in values]
        yield OutlierRecord(
            column=column, count=len(rows), rows=list(map(str, labels)), values=texts
        )


def get_evaluation_fields(plan: "EvaluationPlan", is_screened: bool) -> dict[str, Any]:
    """Return the summary fields that describe a cross-validation."""
    table, folds = plan.table, plan.folds
    groups = folds.data.groups
    validation = ValidationRecord(
        folds=folds.n_folds,
        repeats=folds.n_repeats,
        rows=folds.data.n_rows,
        in_time_order=folds.data.times is not None,
        screened=is_screened,
        few_groups=groups is not None and len(np.unique(groups)) < MAX_BLOCKS,
        given=folds.is_custom,
    )
    rare_class = find_rare_class(table.data)
    class_weight: Any = plan.scoring.class_weight
    if isinstance(class_weight, tuple):
        class_weight = dict(zip(table.target.levels, class_weight, strict=True))
    return {
        "validation": validation,
        "rare_class": None if rare_class is None else table.target.levels[rare_class],
        "class_weight": class_weight,
        "notes": list(map(str, [*plan.monitor.notices, *_describe_sampling(plan)])),
    }


def _describe_sampling(plan: "EvaluationPlan") -> Iterable[Notice]:
    """Yield notices on row limits that apply, and on folds with few training rows."""
    data = plan.folds.data
    limits = {
        "tuning_sample": MAX_TUNING_ROWS,
        "validation_sample": data.n_rows,
        "training_sample": MAX_TRAINING_ROWS,
    }
    n_rows = plan.table.data.n_rows
    if samples := [Notice(code, count=limit) for code, limit in limits.items() if limit < n_rows]:
        yield Notice("samples", samples=samples)
    sizes = [len(split.train) for split in plan.folds.splits]
    if data.times is not None or min(sizes) < MIN_TRAINING_FRACTION * data.n_rows:
        yield Notice(
            "training_sizes",
            sizes=[f"{size:,}" for size in sorted({min(sizes), max(sizes)})],
            n_rows=data.n_rows,
            is_time_ordered=data.times is not None,
            is_grouped=data.groups is not None,
        )


def build_held_out_rows(plan: "EvaluationPlan") -> HeldOutRows:
    labels = get_class_labels(plan.table.target, plan.table.label_type)
    return HeldOutRows.from_folds(plan.folds, plan.table.index, labels)


def build_run_record(
    command: str, sources: Sequence[Any], config: RunOptions, data_sha256: str | None = None
) -> RunRecord:
    """Record the command line that repeats a run, its seed, and the library versions."""
    arguments = ["attrsel", command, *map(_format_argument, sources)]
    for option in config.get_option_fields():
        value = getattr(config, option.name)
        if not option.spec.is_recorded or value is None:
            continue
        if not isinstance(option.default, bool):
            for item in _split_option_value(option.name, value):
                arguments += [format_flag(option.name), _format_argument(item)]
        elif value != option.default:
            arguments.append(format_flag(option.name if value else f"no_{option.name}"))
    return RunRecord(
        command=format_command(arguments),
        seed=config.seed,
        versions=get_library_versions(),
        data_sha256=data_sha256,
    )


def _split_option_value(keyword: str, value: Any) -> Sequence[Any]:
    """Return one item for each repetition of the option's flag."""
    if keyword in PLACEHOLDERS and not isinstance(value, str | Number):
        return [PLACEHOLDERS[keyword]]
    if keyword in ("class_weight", "target") and isinstance(value, Mapping):
        pairs = [f"{key}={item}" for key, item in value.items()]
        return pairs if keyword == "target" else [",".join(pairs)]
    if isinstance(value, Mapping) and all(
        isinstance(item, list | tuple) for item in value.values()
    ):
        return [f"{key}={','.join(map(str, items))}" for key, items in value.items()]
    is_repeated = isinstance(value, list) and keyword in ("class_weight", "target")
    return value if is_repeated or isinstance(value, tuple) else [value]


def _format_argument(value: Any) -> str:
    """Format a value for the command line, where an object in memory needs a file."""
    return str(value) if isinstance(value, str | Number | os.PathLike) else "FILE"
