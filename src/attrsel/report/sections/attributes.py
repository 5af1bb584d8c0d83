"""The section of a `select` report on LOCO importance, and on surrogate attributes."""

from collections.abc import Iterator

from attrsel.report.document import Figure, Section, TextTable
from attrsel.report.formatting import (
    MAX_PLOTTED_ROWS,
    compute_plot_height,
    format_loss_title,
    format_number,
    format_p_value,
    format_percent,
    format_relative_change,
    join_names,
    select_main_groups,
)
from attrsel.report.primary_score import Gain, PrimaryScore
from attrsel.results.selection_records import (
    AttributeRecord,
    BundleRecord,
    RedundantGroupRecord,
    SelectSummary,
    SubsetRecord,
)

MAX_TABLE_ROWS = 1000
# Limits on the items in one sentence or cell.
MAX_GROUP_NAMES = 12
MAX_SURROGATE_PAIRS = 3
MAX_SURROGATES = 2
LOSS_HEADER = ("Error grows by", "95% bounds", "p")

LocoRecord = AttributeRecord | RedundantGroupRecord | BundleRecord


def build_loss_section(summary: SelectSummary) -> Section:
    significant = [attribute for attribute in summary.attributes if attribute.is_significant]
    significant.sort(key=lambda attribute: -(attribute.loss_if_dropped or 0))
    groups = select_main_groups(summary)
    paragraphs: list[str] = []
    figures = []
    tables = []
    if summary.attributes[0].p_value is not None:
        paragraphs += _describe_loco(summary, significant, groups)
    if significant or groups:
        plotted = significant[:MAX_PLOTTED_ROWS]
        caption = (
            f"{format_loss_title(summary)} without each, with its bounds. Kept attributes are "
            "blue, dropped ones grey, and those that are left out together orange."
        )
        height = compute_plot_height([attribute.name for attribute in plotted]) + 0.45 * len(groups)
        figures.append(Figure("plot_worth", caption, {"most": len(plotted)}, height))
        tables.append(_build_loss_table(summary, significant, groups))
    if summary.has_signal:
        paragraphs += [*_describe_swaps(summary), *_describe_surrogates(summary)]
    tables += [*_build_bundle_tables(summary), *_build_swap_tables(summary)]
    tables.append(_build_attribute_table(summary))
    return Section("What is lost without each attribute", paragraphs, tables, figures)


def _describe_loco(
    summary: SelectSummary, significant: list[AttributeRecord], groups: list[RedundantGroupRecord]
) -> Iterator[str]:
    others = "all the others"
    if any(attribute.p_value is None for attribute in summary.attributes):
        others = "the kept and the strongest dropped ones"
    error = "the error of its probabilities (log loss)" if summary.classes else "its error"
    yield (
        f"The model was trained again without each attribute, using {others}, to see by what "
        f"percentage {error} grows on unseen rows. Attributes that carry the same information "
        "make up for each other, so they were also left out together."
    )
    explained = {name for group in groups for name in group.names}
    explained |= {attribute.name for attribute in significant}
    unproven = [name for name in summary.list_ranked_names() if name not in explained]
    if not explained:
        yield "No attribute is shown to be needed on its own, while the others are there."
    elif unproven:
        names = join_names(unproven, MAX_GROUP_NAMES)
        yield f"Kept, though not shown to be needed while the others are there: {names}."
    if dropped := [attribute.name for attribute in significant if not attribute.selected]:
        yield f"Not kept, though shown to help: {join_names(dropped, MAX_GROUP_NAMES)}."


def _format_loss_cells(record: LocoRecord) -> list[str]:
    """Format the LOCO loss, its interval and its p-value, or empty cells if it was not tested."""
    loss, low, high = record.loss_if_dropped, record.loss_low, record.loss_high
    if loss is None or low is None or high is None or record.p_value is None:
        return ["", "", ""]
    interval = f"{format_relative_change(low)} to {format_relative_change(high)}"
    return [format_relative_change(loss), interval, format_p_value(record.p_value)]


def _build_loss_table(
    summary: SelectSummary, significant: list[AttributeRecord], groups: list[RedundantGroupRecord]
) -> TextTable:
    rows = []
    for group in groups:
        quantifier = "both" if len(group.names) == 2 else "all of"
        n_selected = len(set(group.names) & set(summary.selected))
        label = f"{quantifier} {join_names(group.names, MAX_GROUP_NAMES)}"
        rows.append([label, f"{n_selected} of {len(group.names)}", *_format_loss_cells(group)])
    for attribute in significant:
        kept = "yes" if attribute.selected else "no"
        rows.append([attribute.name, kept, *_format_loss_cells(attribute)])
    legend = (
        "Only losses that are more than chance are listed: p is under 0.05, which is to say that "
        "the lower bound is above zero. Both allow for the number of attributes."
    )
    return TextTable(["Without", "Kept", *LOSS_HEADER], rows, (0, 1), legend=legend)


def _build_attribute_table(summary: SelectSummary) -> TextTable:
    bundle_heading = "Cost or bundle" if summary.has_costs else "Bundle"
    header = ["Attribute", "Kept", *LOSS_HEADER, "Importance", "Chosen in", "Stand-ins"]
    header.append(bundle_heading if summary.bundles else "Cost")
    rows = [
        [
            attribute.name,
            "yes" if attribute.selected else "",
            *_format_loss_cells(attribute),
            f"{attribute.importance:.3f}",
            format_percent(attribute.selected_share, 0),
            ", ".join(attribute.stand_ins),
            attribute.bundle or (format_number(attribute.cost) if summary.has_costs else ""),
        ]
        for attribute in summary.attributes[:MAX_TABLE_ROWS]
    ]
    caption = "Every attribute"
    if len(summary.attributes) > MAX_TABLE_ROWS:
        caption = f"The first {MAX_TABLE_ROWS:,} of {len(summary.attributes):,} attributes"
    legend = (
        "Importance is the method's own score, before any attribute is dropped. “Chosen in” is "
        "the share of folds that kept it. A stand-in carries much the same information."
    )
    table = TextTable(header, rows, (0, 1, 7), caption, collapsed=True, legend=legend)
    return table.drop_empty_columns()


def _build_bundle_tables(summary: SelectSummary) -> Iterator[TextTable]:
    rows = []
    for bundle in summary.bundles:
        cost = format_number(bundle.cost) if summary.has_costs else ""
        members = join_names(bundle.attributes, MAX_GROUP_NAMES)
        kept = "yes" if bundle.selected else "no"
        rows.append([bundle.name, kept, *_format_loss_cells(bundle), cost, members])
    if rows:
        header = ["Bundle", "Kept", *LOSS_HEADER, "Cost", "Attributes"]
        yield TextTable(
            header, rows, (0, 1, 6), "Bundles, each left out whole"
        ).drop_empty_columns()


def _get_swap(summary: SelectSummary, subset: SubsetRecord) -> tuple[str, str]:
    """Return the attribute that `subset` adds, and the selected one that it removes."""
    (added,) = set(subset.selected) - set(summary.selected)
    (removed,) = set(summary.selected) - set(subset.selected)
    return added, removed


def _format_swap(added: list[str], removed: str) -> str:
    return f"{join_names(added, conjunction='or')} for {removed}"


def _describe_swaps(summary: SelectSummary) -> Iterator[str]:
    replacements: dict[str, list[str]] = {}
    for subset in summary.alternatives:
        added, removed = _get_swap(summary, subset)
        replacements.setdefault(removed, []).append(added)
    if swaps := [_format_swap(added, removed) for removed, added in replacements.items()]:
        gain = " or better" if any(subset.loss_high < 0 for subset in summary.alternatives) else ""
        yield f"Any one of these swaps does about as well{gain}: {'; '.join(swaps)}."


def _describe_surrogates(summary: SelectSummary) -> Iterator[str]:
    """Yield a sentence on the dropped surrogates that no other finding names."""
    dropped = {attribute.name for attribute in summary.attributes if not attribute.selected}
    dropped -= {name for group in select_main_groups(summary) for name in group.names}
    dropped -= {_get_swap(summary, subset)[0] for subset in summary.alternatives}
    dropped -= set(summary.list_source_attributes())
    swaps = []
    for attribute in summary.attributes:
        if surrogates := [name for name in attribute.stand_ins[:MAX_SURROGATES] if name in dropped]:
            swaps.append(_format_swap(surrogates, attribute.name))
    if shown := "; ".join(swaps[:MAX_SURROGATE_PAIRS]):
        yield f"Dropped does not mean irrelevant. These could stand in: {shown}."


def _build_swap_tables(summary: SelectSummary) -> Iterator[TextTable]:
    score = PrimaryScore.from_summary(summary)
    rows = []
    for subset in summary.alternatives:
        change = score.format_change(Gain(subset.loss, subset.loss_low, subset.loss_high))
        rows.append([*_get_swap(summary, subset), change])
    if rows:
        header = ["With", "In place of", f"Change in {score.name}{score.change_suffix}"]
        yield TextTable(header, rows, (0, 1), "Swaps", collapsed=True)
