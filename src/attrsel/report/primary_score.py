"""The primary metric of a `select` as its reader sees it. `sa` is shown as the mean error."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from attrsel.metrics.scores import PLAIN_NAMES, Metric, get_metric_info
from attrsel.report.formatting import (
    add_currency,
    format_delta,
    format_plain_name,
    format_relative_change,
    format_score,
    to_sentence_case,
)
from attrsel.results.selection_records import SelectSummary
from attrsel.stats.scoring import Difference, Scores

TARGET_UNIT_METRICS = ("mae", "rmse")


class Gain(NamedTuple):
    """The selection's advantage over another model in the primary metric, and its 95% interval."""

    mean: float
    low: float
    high: float

    @classmethod
    def from_difference(cls, difference: Difference) -> "Gain":
        return cls(difference.mean, difference.low, difference.high)


class SubsetScore(NamedTuple):
    size: int
    score: float  # in the primary metric
    mdmre: float | None
    gain: Gain | None  # None for the selection itself


@dataclass(frozen=True)
class PrimaryScore:
    summary: SelectSummary
    selected: Scores  # the selection's scores, to which changes are relative

    @classmethod
    def from_summary(cls, summary: SelectSummary) -> "PrimaryScore":
        return cls(summary, summary.scores.selected)

    @property
    def primary_metric(self) -> str:
        return self.summary.difference.metric

    @property
    def metric(self) -> str:
        """The key of the metric that is shown."""
        return "mae" if self.primary_metric == "sa" else self.primary_metric

    @property
    def info(self) -> Metric:
        return get_metric_info(self.metric)

    @property
    def name(self) -> str:
        return format_plain_name(self.metric)

    @property
    def title(self) -> str:
        return to_sentence_case(self.name) if self.metric in PLAIN_NAMES else self.info.title

    @property
    def change_suffix(self) -> str:
        """The end of the heading of a column of `format_change` cells."""
        return f"{', points' if self.info.is_fraction else ''} (95% interval)"

    @property
    def currency(self) -> str:
        symbol = self.summary.currencies.get(self.summary.target, "")
        return symbol if self.metric in TARGET_UNIT_METRICS else ""

    @property
    def _unit(self) -> float:
        """The size of a cross-validated difference of 1, in the metric that is shown."""
        if self.metric == self.primary_metric:
            return 1.0
        # Unlike the selection's error, the dummy baseline's is never 0.
        dummy = self.summary.dummy_baseline.scores
        return (dummy["mae"] or 0) / (1 - (dummy["sa"] or 0))

    def convert(self, score: float) -> float:
        """Convert a cross-validated primary score to the metric that is shown."""
        return score if self.metric == self.primary_metric else (1 - score) * self._unit

    def compute_band(self, entries: Sequence[SubsetScore]) -> list[list[float]]:
        """Return lower bounds, scores and upper bounds, from each gap to the selection's score."""
        clip = get_metric_info(self.primary_metric).clip_to_perfect
        margins = [entry.gain.high - entry.gain.mean if entry.gain else 0 for entry in entries]
        pairs = list(zip(entries, margins, strict=True))
        return [
            [self.convert(clip(entry.score + sign * margin)) for entry, margin in pairs]
            for sign in (-1, 0, 1)
        ]

    def convert_difference(self, difference: Difference) -> Difference:
        mean, low, high = (self._unit * value for value in Gain.from_difference(difference))
        return replace(difference, metric=self.metric, mean=mean, low=low, high=high)

    def format_value(self, value: float | None) -> str:
        return add_currency(format_score(self.metric, value), self.currency)

    def describe(self, scores: Scores) -> str:
        """Return a clause such as "the mean error is 1,841"."""
        return f"the {self.name} is {self.format_value(scores[self.metric])}"

    def describe_refit(self, scores: Scores) -> str:
        """Describe a score on a sample of the rows, scaled to all of them if it is an error."""
        score = scores[self.primary_metric]
        value = self.format_value(None if score is None else self.convert(score))
        return f"the {self.name} is about {value}"

    def format_change(self, gain: Gain) -> str:
        """Format how the other model's score differs from the selection's, with the interval."""
        mean, *bounds = (-self.info.sign * value for value in gain)
        low, high = (self._format_delta(bound, "+").removesuffix("%") for bound in sorted(bounds))
        change = self._format_delta(mean, "+")
        return change if low == high else f"{change} ({low} to {high})"

    def describe_change(self, gain: float) -> str:
        """Describe the other model's score beside the selection's, as in "5% lower"."""
        change = -self.info.sign * gain
        magnitude = self._format_delta(change).lstrip("-")
        unit = " points" if self.info.is_fraction else ""
        if change < 0 and magnitude == "100%":  # The bound was clipped at no error.
            magnitude = "far"
        return f"{magnitude}{unit} {'higher' if change > 0 else 'lower'}"

    def _format_delta(self, delta: float, sign: str = "") -> str:
        """Format a change of an error in percent of the selection's, and any other as it is."""
        reference = self.selected[self.primary_metric] or 0.0
        if self.primary_metric == "sa":
            reference = 1 - reference
        if self.info.sign > 0 or self.info.is_fraction:
            return format_delta(self.metric, delta, sign)
        if not reference:  # The selection is exact, so there is no percentage.
            return format_delta(self.metric, self._unit * delta, sign)
        return format_relative_change(max(delta / reference, -1), sign)


def list_subset_scores(summary: SelectSummary) -> list[SubsetScore]:
    """List the curve by increasing size, with the selection and all attributes in their place."""
    metric = summary.difference.metric

    def build_entry(size: int, scores: Scores, gain: Gain | None) -> SubsetScore:
        return SubsetScore(size, scores[metric] or 0.0, scores.get("mdmre"), gain)

    selected_size = summary.count_items(summary.selected)
    full_size = summary.count_items(attribute.name for attribute in summary.attributes)
    entries = [build_entry(selected_size, summary.scores.selected, None)]
    if summary.drops_attributes:
        gain = Gain.from_difference(summary.difference)
        entries.append(build_entry(full_size, summary.scores.all, gain))
    for point in summary.curve:
        if point.attributes not in (selected_size, full_size):
            gain = Gain(point.loss, point.loss_low, point.loss_high)
            entries.append(SubsetScore(point.attributes, point.score, point.mdmre, gain))
    return sorted(entries, key=lambda entry: entry.size)
