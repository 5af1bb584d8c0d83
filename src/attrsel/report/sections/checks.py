"""What the reader of a `select` result should check, the most consequential first."""

from collections.abc import Iterator
from statistics import fmean

from msgspec.structs import replace

from attrsel.model.prediction import build_drift_notice
from attrsel.report.formatting import format_percent, join_names
from attrsel.report.primary_score import PrimaryScore
from attrsel.report.sections import common
from attrsel.results.base import LeakageRecord
from attrsel.results.selection_records import DerivedRecord, SelectSummary
from attrsel.screening.identifiers import IDENTIFIER
from attrsel.utils.exceptions import format_option, format_total_hint

# Nogueira, Sechidis and Brown's bands for their stability index, after Fleiss's for kappa.
HIGH_STABILITY = 0.75
LOW_STABILITY = 0.4
MAJORITY = 0.5  # of the folds
MIN_SHORTFALL = 0.1  # Summed predictions must be this far below the actual total to be reported.
MAX_DERIVED = 4


def list_checks(summary: SelectSummary) -> list[str]:
    """List every check, each with its evidence."""
    return [
        *common.describe_screening(summary, _describe_overrides(summary)),
        *summary.warnings,
        *map(_describe_derived, summary.derived[:MAX_DERIVED]),
        *_describe_limitations(summary),
    ]


def list_short_checks(summary: SelectSummary) -> list[str]:
    """List the checks of the short answer, in which similar ones are merged."""
    scores = _describe_overrides(summary)
    questions = _merge_questions(summary, scores)
    formulas = [derived for derived in summary.derived if derived.formula]
    return [
        *(common.describe_question(question, scores) for question in questions),
        *_describe_leaks(summary),
        *common.describe_dependence(summary, scores),
        *common.describe_outliers(summary),
        *summary.warnings,
        *map(_describe_derived, formulas[:MAX_DERIVED]),
        *_describe_limitations(summary),
    ]


def _describe_overrides(summary: SelectSummary) -> common.OverrideScores:
    score = PrimaryScore.from_summary(summary)
    return {
        (record.option, tuple(record.columns)): score.describe_refit(record.scores)
        for record in summary.otherwise
    }


def _merge_questions(summary: SelectSummary, scores: common.OverrideScores) -> list[LeakageRecord]:
    """Replace the questions whose columns were also omitted together by a single question."""
    questions = [finding for finding in summary.suspects if finding.option]
    for columns in common.list_joint_omissions(summary, scores):
        others = [one for one in questions if not set(one.columns) <= set(columns)]
        merged = replace(questions[0], columns=list(columns), reason="", option="ignore")
        questions = [merged, *others]
    return questions


def _describe_leaks(summary: SelectSummary) -> Iterator[str]:
    names = [
        name
        for finding in summary.suspects
        for name in finding.columns
        if not finding.option and summary.excluded.get(name) != str(IDENTIFIER)
    ]
    if names := list(dict.fromkeys(names)):
        option = format_option("require")
        listed = join_names(names, common.MAX_REASONS)
        yield f"Left out for giving {summary.target} away: {listed} ({option} restores a column)."


def _describe_derived(derived: DerivedRecord) -> str:
    sources = join_names(derived.needs)
    if derived.formula is None:
        return (
            f"Is {derived.name} recorded directly? If not, keep {sources}, from which it follows."
        )
    equation = f"{derived.name} = {derived.formula}"
    return f"Is {derived.name} recorded directly? If not, keep {sources} too: {equation}."


def _describe_limitations(summary: SelectSummary) -> Iterator[str]:
    if summary.beats_guessing:
        yield from _describe_bias(summary)
        yield from _describe_instability(summary)
    if summary.network is None:
        yield (
            f"The learner {summary.learner} is not saved: a model file holds only the ensemble or "
            "the networks. In Python, result.model predicts."
        )


def _describe_instability(summary: SelectSummary) -> Iterator[str]:
    if summary.stability is None or summary.stability >= LOW_STABILITY:
        return
    # If the selected attributes are frequent, only the others cause the low stability.
    frequencies = [record.selected_share for record in summary.attributes if record.selected]
    if min(frequencies) < MAJORITY or fmean(frequencies) < HIGH_STABILITY:
        yield "The choice changes a lot with the rows, so other attributes may do as well as these."


def _describe_bias(summary: SelectSummary) -> Iterator[str]:
    intervals = summary.intervals
    if intervals is None:
        return
    if intervals.wild_target is not None:
        yield (
            f"Check the row whose {summary.target} is {intervals.wild_target:,.10g}: its error is "
            "far beyond all others. Expected values and totals allow for only part of it."
        )
    elif intervals.drift is not None:
        yield str(build_drift_notice(intervals.drift, intervals.are_log_ratios))
    elif intervals.share_of_total is not None and intervals.share_of_total <= 1 - MIN_SHORTFALL:
        shortfall = format_percent(1 - intervals.share_of_total, 0)
        yield (
            f"The estimates add up to {shortfall} less than the actual total. "
            f"For a budget, use {format_total_hint()}."
        )
