"""The sections of a `select` report on the accuracy of its predictions and intervals."""

from collections.abc import Iterator

from attrsel.intervals.forecast import DEFAULT_COVERAGE
from attrsel.learners.registry import BASELINES
from attrsel.metrics.scores import PLAIN_NAMES, get_metric_info
from attrsel.report.document import Figure, Section, TextTable
from attrsel.report.formatting import (
    MAX_PLOTTED_ROWS,
    format_percent,
    format_rough_percent,
    format_score,
    join_names,
    to_sentence_case,
)
from attrsel.report.primary_score import Gain, PrimaryScore
from attrsel.report.sections import answer, common
from attrsel.results.held_out import ClassRecord
from attrsel.results.selection_records import ScoresRecord, SelectSummary
from attrsel.utils.exceptions import format_option, format_total_hint


def build_accuracy_section(summary: SelectSummary) -> Section:
    score = PrimaryScore.from_summary(summary)
    paragraphs = [_describe_accuracy(score), *_describe_existing_estimates(score)]
    if summary.test and summary.test_table and summary.drops_attributes:
        gain = Gain.from_difference(summary.test_table.difference)
        change = PrimaryScore(summary, summary.test.selected).format_change(gain)
        unit = ", in points" if score.info.is_fraction else ""
        paragraphs.append(
            f"On the test table, using all attributes changes the {score.name} by {change}{unit}. "
            "The brackets hold the 95% interval."
        )
    if summary.classes:
        height = min(max(3.0, 1.6 + 0.3 * len(summary.classes)), 5.0)
        caption = "Where the stated probabilities are reliable, the points lie on the diagonal."
        figures = [
            Figure("plot_confusion", "Unseen rows by true and predicted class.", height=height),
            Figure("plot_calibration", caption),
        ]
    else:
        caption = "Each unseen row, with its 80% interval. Exact estimates lie on the diagonal."
        figures = [Figure("plot_predictions", caption)]
    caption = (
        "How much better the kept attributes predict than each alternative, with its 95% interval. "
        "Where a line crosses zero, either may be the better."
    )
    figures.append(Figure("plot_baselines", caption))

    bullets = common.explain_metrics(_list_defined_metrics(summary.scores))
    if summary.scores.formula is not None:
        bullets.append("Formula: An equation in the kept attributes, which is part of the model.")
    bullets += common.explain_baselines(summary.baselines)
    if summary.effect_size is not None:
        bullets.append(
            f"The effect size against random guessing (Glass's Δ) is {summary.effect_size:.2f}, "
            "where 0.2 is small, 0.5 medium and 0.8 large."
        )
    tables = list(_build_score_tables(summary))
    return Section("How good the predictions are", paragraphs, tables, figures, bullets)


def _describe_accuracy(score: PrimaryScore) -> str:
    summary, scores = score.summary, score.selected
    dummy = summary.dummy_baseline
    dummy_value = score.format_value(dummy.scores[score.metric])
    text = f"{common.describe_test_rows(summary.dependence)}, {score.describe(scores)}, "
    text += f"against {dummy_value} for always guessing {dummy.title}."
    if (typical_error := scores.get("mdmre")) is not None:
        percent = format_rough_percent(typical_error)
        text += f" Half of the estimates are within {percent} of the actual {summary.target}."
    if summary.classes and score.metric != "accuracy":
        text += f" {format_percent(scores['accuracy'])} of the predictions are right"
        if summary.class_weight is None:  # With class weights, the dummy is not the majority class.
            text += f", against {format_percent(dummy.scores['accuracy'])} for that guess"
        text += "."
    return text


def _describe_existing_estimates(score: PrimaryScore) -> Iterator[str]:
    for baseline in score.summary.baselines.values():
        if (estimates := baseline.estimates) is None:
            continue
        text = answer.describe_existing_estimates(score, baseline)
        if estimates.is_corrected:
            text += " The model starts from it and corrects it."
        elif estimates.is_input:
            text += " It is one of the model's inputs."
        elif baseline.title in score.summary.excluded:
            option = format_option("require", baseline.title)
            text += f" The model does not see it; {option} lets it build on it."
        yield text


def _build_score_tables(summary: SelectSummary) -> Iterator[TextTable]:
    """Yield the tables by metric and by class: for the folds, then for any test set."""
    baselines = {  # Estimates for only some rows are not comparable with the other columns.
        name: baseline.scores
        for name, baseline in summary.baselines.items()
        if baseline.estimates is None or baseline.estimates.is_of_all_rows
    }
    heading = common.describe_test_rows(summary.dependence)
    evaluations = [(heading, summary.scores, baselines, summary.per_class)]
    if summary.test and (test := summary.test_table):
        evaluations.append(("On the test table", summary.test, test.baselines, test.per_class))
    for heading, scores, baselines, per_class in evaluations:
        titles = [BASELINES[name].short_title if name in BASELINES else name for name in baselines]
        columns = [scores.selected, scores.all, *baselines.values()]
        if scores.formula is not None:
            titles.insert(0, "Formula")
            columns.insert(2, scores.formula)
        rows = []
        for metric in _list_defined_metrics(scores):
            title = get_metric_info(metric).title
            if metric in PLAIN_NAMES:
                title = f"{to_sentence_case(PLAIN_NAMES[metric])} ({title})"
            rows.append([title, *(format_score(metric, column[metric]) for column in columns)])
        yield TextTable([heading, "Kept", "All", *titles], rows)
        if per_class:
            caption = f"{heading}, by class"
            if summary.weight is not None:
                caption += f". Rates go by {summary.weight}, and counts do not"
            yield _build_class_table(per_class, summary.target, caption)


def _list_defined_metrics(scores: ScoresRecord) -> list[str]:
    """List the metrics with a score, those with a plain name first."""
    metrics = [metric for metric, score in scores.selected.items() if score is not None]
    return sorted(metrics, key=lambda metric: metric not in PLAIN_NAMES)


def _build_class_table(per_class: list[ClassRecord], target: str, caption: str) -> TextTable:
    rows = []
    for record in per_class:
        rates = map(format_percent, (record.precision, record.recall, record.f_measure))
        rows.append([record.name, f"{record.rows:,}", f"{record.found:,}", *rates])
    header = [target, "Rows", "Found", "Precision", "Recall", "F-measure"]
    legend = (
        "Precision is the share of a class's predictions that are right, and recall the share of "
        "its rows that are found."
    )
    collapsed = len(rows) > MAX_PLOTTED_ROWS
    return TextTable(header, rows, caption=caption, collapsed=collapsed, legend=legend)


def build_interval_sections(summary: SelectSummary) -> Iterator[Section]:
    intervals = summary.intervals
    if intervals is None:
        return
    covariates = join_names(["the size of the estimate", *intervals.vary_with])
    paragraphs = [
        f"Each estimate comes with an interval, whose width depends on {covariates}. It is wider "
        "for a row with a blank, a new label or a number beyond those here.",
        f"There are enough rows for intervals that hold up to "
        f"{format_percent(intervals.supported_coverage)} of new values.",
    ]
    if intervals.supported_coverage < DEFAULT_COVERAGE:
        paragraphs[-1] += f" Even the usual {DEFAULT_COVERAGE:.0%} cannot be promised."
    dropped = {attribute.name for attribute in summary.attributes if not attribute.selected}
    if names := [name for name in intervals.vary_with if name in dropped]:
        pronoun = "it" if len(names) == 1 else "them"
        paragraphs.append(
            f"Errors vary with {join_names(names)}. Estimates do not need {pronoun}, but "
            f"intervals fit each row better if new rows have {pronoun}."
        )
    if summary.validation.in_time_order:
        paragraphs.append(
            "Intervals and expected values follow any drift over time in these rows. Coverage "
            "cannot be promised for a future that changes in other ways."
        )
    if (fraction := intervals.share_of_total) is not None:
        paragraphs.append(
            f"The estimates for unseen rows add up to {format_percent(fraction, 0)} of their "
            "actual total, as each aims at the median. For a budget, add up neither estimates nor "
            f"bounds: {format_total_hint()} gives the expected total, with its own interval."
        )
    yield Section("How sure an estimate is", paragraphs)
