"""The wording of a saved model's scores: on new rows, and beside those of its formula."""

from collections.abc import Iterator, Mapping
from typing import Any

from attrsel.metrics.scores import HEADLINE_METRICS
from attrsel.model.monitoring import HeldOutRecord
from attrsel.report.formatting import (
    format_number,
    format_percent,
    format_plain_name,
    format_relative_change,
    format_score,
    join_names,
)
from attrsel.stats.scoring import Scores
from attrsel.utils.monitor import Notice

VERDICT_CODES = {
    "larger_errors": "outcome_larger_errors",
    "too_low": "outcome_too_low",
    "too_high": "outcome_too_high",
    "stable": "outcome_stable",
    "inconclusive": "outcome_inconclusive",
    None: "outcome_no_study",
}


def describe_outcomes(attrs: Mapping[str, Any]) -> Iterator[Notice]:
    """Describe the `attrs` of `Model.estimate`. Yield nothing if no row has a target value."""
    scores, monitoring = attrs["scores"], attrs["monitoring"]
    if not scores:
        return
    yield Notice("outcome_scores", row_count=scores["rows"], scores=_format_scores(scores))
    if study := monitoring.get("study"):
        yield Notice("outcome_study_scores", row_count=study["rows"], scores=_format_scores(study))
    if classes := monitoring.get("new_classes"):
        yield Notice("outcome_new_classes", classes=classes)
    if "covered" in monitoring:
        yield Notice(
            "outcome_coverage",
            percent=100 * monitoring["coverage"],
            count=monitoring["covered"],
            row_count=scores["rows"],
            fraction=format_percent(monitoring["covered"] / scores["rows"], decimals=0),
        )
        yield _describe_total(monitoring["actual_total"], monitoring["expected_total"])
    yield Notice(VERDICT_CODES[monitoring.get("verdict")])


def describe_formula_scores(record: HeldOutRecord) -> Notice:
    scores = {"formula": record.formula_scores, "model": record.scores}
    return Notice("export_scores", **{key: _format_scores(value) for key, value in scores.items()})


def _format_scores(scores: Scores) -> str:
    return join_names(
        [
            f"{format_plain_name(metric)} {format_score(metric, scores[metric])}"
            for metric in HEADLINE_METRICS
            if scores.get(metric) is not None
        ]
    )


def _describe_total(actual: float, expected: float) -> Notice:
    has_ratio = expected > 0 and actual >= 0
    difference = abs(actual - expected)
    size = format_relative_change(difference / expected) if has_ratio else format_number(difference)
    totals = {"actual": format_number(actual), "expected": format_number(expected)}
    return Notice("outcome_total", size=size, is_above=actual >= expected, **totals)
