"""The table of a `select` that sets other subset sizes and the baselines beside the selection."""

import math
from collections.abc import Iterator, Sequence

from attrsel.metrics.scores import PLAIN_NAMES
from attrsel.report.document import TextTable
from attrsel.report.formatting import (
    format_number,
    format_rough_percent,
    join_to_width,
)
from attrsel.report.primary_score import (
    Gain,
    PrimaryScore,
    SubsetScore,
    list_subset_scores,
)
from attrsel.report.sections.common import describe_test_rows
from attrsel.results.selection_records import BaselineRecord, SelectSummary
from attrsel.utils.exceptions import format_option

MAX_LABEL_LENGTH = 34  # characters; the table then fits a terminal of 100 columns
COMPACT_WEIGHT = 3  # The compact subset is preferred, unless it is very near the selection.
SELF_EVIDENT_METRICS = ("accuracy", *PLAIN_NAMES)


def choose_sizes(summary: SelectSummary, max_count: int) -> list[SubsetScore]:
    """Return the selection, all attributes and up to `max_count` other sizes.

    No size is chosen for its own held-out score, so those scores stay unbiased.
    """
    entries = list_subset_scores(summary)
    selected = next(entry for entry in entries if entry.gain is None)
    others = [entry for entry in entries[:-1] if entry is not selected]
    shown = {selected.size, entries[-1].size}
    compact_size = summary.bargain and summary.count_items(summary.bargain.selected)
    may_lose_much = summary.difference.verdict in ("loss", "unknown")

    def compute_priority(entry: SubsetScore) -> tuple[bool, float]:
        """Prefer smaller subsets, and among them the farthest from those shown."""
        distance = min(abs(math.log(entry.size / size)) for size in shown)
        weight = COMPACT_WEIGHT if entry.size == compact_size else 1
        return entry.size < selected.size or may_lose_much, weight * distance

    for _ in range(min(max_count, len(others))):
        others.sort(key=compute_priority)
        shown.add(others.pop().size)
    return [entry for entry in entries if entry.size in shown]


def list_leading_baselines(summary: SelectSummary) -> list[BaselineRecord]:
    """List the baseline models that score better than the selection, the clearest winner first."""
    score = PrimaryScore.from_summary(summary)
    _, *baselines = summary.baselines.values()
    leading = [
        baseline
        for baseline in baselines
        if baseline.estimates is None
        and baseline.difference.mean < 0
        and score.describe(baseline.scores) != score.describe(score.selected)
    ]
    return sorted(leading, key=lambda one: (not one.difference.beyond_noise, one.difference.mean))


def list_existing_estimates(summary: SelectSummary) -> list[BaselineRecord]:
    """List the columns of estimates that beat the selection, or else the best one in use."""
    baselines = [baseline for baseline in summary.baselines.values() if baseline.estimates]
    baselines.sort(key=lambda baseline: baseline.difference.mean)
    winners = [baseline for baseline in baselines if baseline.difference.mean < 0]
    used = [
        one
        for one in baselines
        if one.estimates and (one.estimates.is_named or one.estimates.is_input)
    ]
    return winners or used[:1]


def build_size_table(summary: SelectSummary, entries: Sequence[SubsetScore]) -> TextTable:
    score = PrimaryScore.from_summary(summary)
    has_typical_error = score.selected.get("mdmre") is not None

    def format_cells(value: float | None, mdmre: float | None, gain: Gain | None) -> list[str]:
        typical = format_rough_percent(mdmre) if has_typical_error else ""
        return [typical, score.format_value(value), score.format_change(gain) if gain else "kept"]

    rows = []
    costs = {attribute.name: attribute.cost for attribute in summary.attributes}
    for entry, (label, names) in zip(entries, _iter_subset_labels(summary, entries), strict=True):
        cost = format_number(sum(map(costs.__getitem__, names))) if summary.has_costs else ""
        cells = format_cells(score.convert(entry.score), entry.mdmre, entry.gain)
        rows.append([f"{entry.size:,}", label, cost, *cells])
    for label, baseline in _iter_baseline_labels(summary):
        scores, gain = baseline.scores, Gain.from_difference(baseline.difference)
        rows.append(["", label, "", *format_cells(scores[score.metric], scores.get("mdmre"), gain)])

    header = ["", "Attributes", "Cost", "Typical error", score.title]
    header.append(f"Against kept{score.change_suffix}")
    table = TextTable(
        header,
        rows,
        text_columns=(1,),
        legend=" ".join(_explain_columns(score, has_typical_error, len(entries) > 2)),
        marked_row=[entry.gain for entry in entries].index(None),
    )
    return table.drop_empty_columns()


def _iter_subset_labels(
    summary: SelectSummary, entries: Sequence[SubsetScore]
) -> Iterator[tuple[str, list[str]]]:
    """Yield each subset's label, which names what it adds to the previous one, and its members."""
    previous: set[str] = set()
    for entry in entries:
        if entry.gain and entry is entries[-1]:
            label = "all" if len(previous) < len(summary.attributes) else "all, with no selection"
            yield label, [attribute.name for attribute in summary.attributes]
            continue
        names = summary.list_ranked_names(entry.size if entry.gain else None)
        prefix = "+ " if previous else ""
        added = [name for name in names if name not in previous]
        label = prefix + join_to_width(added, MAX_LABEL_LENGTH - len(prefix))
        yield "as principal components" if summary.components else label, names
        previous = set(names)


def _iter_baseline_labels(summary: SelectSummary) -> Iterator[tuple[str, BaselineRecord]]:
    for baseline in list_leading_baselines(summary)[:1]:
        yield baseline.title, baseline
    for baseline in list_existing_estimates(summary)[:1]:
        # Estimates for only some rows are not comparable with the other rows of the table.
        if baseline.estimates and baseline.estimates.is_of_all_rows:
            yield (
                f"{join_to_width([baseline.title], MAX_LABEL_LENGTH // 2)}, as it stands",
                baseline,
            )
    yield f"guessing {summary.dummy_baseline.title}", summary.dummy_baseline


def _explain_columns(
    score: PrimaryScore, has_typical_error: bool, has_sizes: bool
) -> Iterator[str]:
    summary = score.summary
    weighting = "" if summary.weight is None else f", weighted by {summary.weight}"
    yield f"{describe_test_rows(summary.dependence)}{weighting}."
    if has_typical_error:
        yield "Half of the estimates are within the typical error."
    if score.metric not in SELF_EVIDENT_METRICS:
        yield f"{score.info.title}: {score.info.description}"
    if has_sizes:
        yield f"{format_option('keep')} chooses another size."
        if summary.bundles:
            yield "A bundle counts as one."
