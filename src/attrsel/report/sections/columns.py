"""The documents of `inspect` and `rank`, each a single table with a row for each column."""

from attrsel.report.document import Document, Section, TextTable
from attrsel.report.formatting import format_count, format_percent, is_year_range, join_names
from attrsel.report.renderer import Report
from attrsel.report.sections import common
from attrsel.results.inspection import ColumnRecord, InspectSummary
from attrsel.results.ranking import RankSummary
from attrsel.utils.exceptions import format_listing_hint

MAX_COLUMNS = 500
MAX_LEVELS = 6
MAX_LEVEL_LENGTH = 30
MAX_RANKED_ROWS = 100
N_TOP_ATTRIBUTES = 3
MIN_IMPORTANCE = 5e-5  # A smaller importance prints as 0.


def describe_columns(summary: InspectSummary) -> tuple[str, list[str]]:
    """Return a subtitle, and sentences on the columns that a study would use."""
    if summary.target is None or summary.task is None:
        subtitle = f"{format_count(summary.rows, 'row')} of {summary.data}"
        return subtitle, [f"A study would stop here. {summary.problem}"]
    n_attributes = len(summary.columns) - len(summary.excluded) - 1
    findings = [f"{format_count(n_attributes, 'attribute')} to choose from."]
    if summary.excluded:
        findings.append(f"Set aside: {join_names(list(summary.excluded))}.")
    return common.format_subtitle(summary), findings


def build_inspect_document(summary: InspectSummary) -> Document:
    subtitle, findings = describe_columns(summary)
    findings += common.describe_screening(summary)
    sections = [Section("", tables=[_build_column_table(summary)], output="both")]
    sections += common.build_notes_sections(*summary.notes)
    return Document("How the table was read", subtitle, findings, sections)


def _build_column_table(summary: InspectSummary) -> TextTable:
    roles = {name: f"set aside: {reason}" for name, reason in summary.excluded.items()}
    rows = []
    for column in summary.columns[:MAX_COLUMNS]:
        missing = format_percent(column.missing_share)
        role = "target" if column.name == summary.target else roles.get(column.name, "")
        rows.append([column.name, column.kind, missing, format_domain(column), role])
    caption = ""
    if len(summary.columns) > MAX_COLUMNS:
        caption = f"The first {MAX_COLUMNS} columns; {format_listing_hint()} lists all"
    header = ["Column", "Read as", "Missing", "Range or levels", "Role"]
    return TextTable(header, rows, text_columns=(0, 1, 3, 4), caption=caption)


def format_domain(column: ColumnRecord) -> str:
    if column.levels is None:
        ends = column.range or []
        are_years = all(not isinstance(end, str) and is_year_range(end, end) for end in ends)
        spec = ".7g" if are_years else ",.7g"
        bounds = [end if isinstance(end, str) else format(end, spec) for end in ends]
        return " to ".join(bounds)
    levels = ", ".join(level[:MAX_LEVEL_LENGTH] for level in column.levels[:MAX_LEVELS])
    if len(column.levels) > MAX_LEVELS:
        levels += f", … ({column.n_levels:,} in all)"
    return levels


def build_rank_document(summary: RankSummary) -> Document:
    first, *others = summary.attributes[:N_TOP_ATTRIBUTES]
    names = [first.name, *(other.name for other in others if other.importance >= MIN_IMPORTANCE)]
    lines = [] if summary.finds_signal else [common.describe_no_signal(summary.target)]
    lines.append(f"The strongest: {join_names(names)}.")
    lines += common.describe_screening(summary)
    if summary.components:
        lines.append(f"{summary.components} components are kept. {common.PCA_CAVEAT}")
    lines.append("This ranking saw every row. `attrsel select` measures accuracy on unseen ones.")
    excluded = common.describe_excluded_columns(summary)
    sections = [Section("", tables=[_build_rank_table(summary)], output="both")]
    sections += common.build_notes_sections(*excluded, *summary.notes)
    subtitle = common.format_subtitle(summary)
    subtitle += common.format_method(summary.method, summary.learner)
    return Document("Attributes ranked", subtitle, lines, sections)


def _build_rank_table(summary: RankSummary) -> TextTable:
    selected = set(summary.selected or ())
    rows = []
    for attribute in summary.attributes[:MAX_RANKED_ROWS]:
        mark = "yes" if attribute.name in selected else ""
        rows.append([str(attribute.rank), attribute.name, f"{attribute.importance:.4f}", mark])
    caption = ""
    if (count := len(summary.attributes)) > MAX_RANKED_ROWS:
        caption = f"The first {MAX_RANKED_ROWS} of {count:,}; {format_listing_hint()} lists all"
    header = ["Rank", "Attribute", "Importance", "Kept"]
    return TextTable(header, rows, text_columns=(1, 3), caption=caption).drop_empty_columns()


INSPECT_REPORT = Report(build_inspect_document)
RANK_REPORT = Report(build_rank_document)
