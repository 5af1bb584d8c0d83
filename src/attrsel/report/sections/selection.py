"""The document of a `select` report, in the order of its reader's questions."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate

from attrsel.report.document import Document, Figure, Section, TextTable
from attrsel.report.formatting import (
    MAX_PLOTTED_ROWS,
    compute_plot_height,
    format_number,
    format_score,
    join_names,
)
from attrsel.report.primary_score import PrimaryScore, list_subset_scores
from attrsel.report.renderer import Report
from attrsel.report.sections import accuracy, answer, attributes, checks, common, effects, sizes
from attrsel.report.text import TEXT_WIDTH
from attrsel.results.selection_records import SelectSummary

MAX_DROPPED_NAMES = 4
MAX_BRIEF_CHECK_LINES = 14  # More would not print on the first page.


def build_select_document(summary: SelectSummary) -> Document:
    notes = [note for note in summary.notes if note not in summary.warnings]
    sections = [
        _build_size_section(summary),
        *_build_check_sections(summary),
        accuracy.build_accuracy_section(summary),
        *accuracy.build_interval_sections(summary),
        *effects.build_effect_sections(summary),
        attributes.build_loss_section(summary),
        _build_method_section(summary),
        *common.build_notes_sections(*common.describe_excluded_columns(summary), *notes),
        common.build_run_section(summary.run),
    ]
    title = f"What is needed to predict {summary.target}"
    findings = list(answer.describe_decision(summary))
    return Document(title, answer.format_subtitle(summary), findings, sections)


SELECT_REPORT = Report(build_select_document, build_short_document=answer.build_short_document)


def _build_size_section(summary: SelectSummary) -> Section:
    table = sizes.build_size_table(summary, answer.choose_answer_sizes(summary))
    name = PrimaryScore.from_summary(summary).name
    caption = f"The {name} on unseen rows, by the number of attributes. Where the band holds the "
    caption += "dashed line, a size cannot be told from the kept one."
    figures = [Figure("plot_path", caption, height=2.6)] if summary.curve else []
    return Section("", tables=[table], figures=figures, is_brief=True)


def _build_check_sections(summary: SelectSummary) -> Iterator[Section]:
    bullets = checks.list_checks(summary)
    ends = accumulate(math.ceil(len(bullet) / TEXT_WIDTH) for bullet in bullets)
    n_brief = max(sum(end <= MAX_BRIEF_CHECK_LINES for end in ends), 1)
    if bullets:
        yield Section("What to check", bullets=bullets[:n_brief], is_brief=True)
    if remaining := bullets[n_brief:]:
        yield Section("More to check", bullets=remaining)


def _build_method_section(summary: SelectSummary) -> Section:
    validation = summary.validation
    learner = (
        f"“{summary.learner}”" if summary.learner else "a blend of networks, trees and a formula"
    )
    holdout = common.describe_holdout(validation, "The whole selection and training were repeated")
    paragraphs = [
        f"The attributes were chosen by the method “{summary.method}”, and the model is "
        f"{learner}. Scores come from {common.describe_validation(validation)}: each part of the "
        f"rows, or fold, is predicted by a model that did not see it. {holdout}"
    ]
    if summary.stability is not None:
        band = "moderate" if summary.stability >= checks.LOW_STABILITY else "low"
        if summary.stability >= checks.HIGH_STABILITY:
            band = "high"
        paragraphs.append(
            f"The folds kept {summary.mean_kept:.1f} attributes on average. The stability of their "
            f"choice is {summary.stability:.2f}, which is {band}: 1 is full agreement and 0 is "
            "chance."
        )
    tables = []
    if summary.curve:
        paragraphs.append(
            "For each other size, every fold trained a quicker model on its own best attributes. "
            "The difference from such a model on the fold's choice is added to the kept score."
        )
        table = sizes.build_size_table(summary, list_subset_scores(summary))
        tables.append(replace(table, caption="Every size that was scored", collapsed=True))
    if summary.path:
        tables.append(_build_path_table(summary))
    return Section("Method", paragraphs, tables, list(_list_method_figures(summary)))


def _build_path_table(summary: SelectSummary) -> TextTable:
    rows = []
    for step in summary.path:
        dropped = join_names(step.dropped, MAX_DROPPED_NAMES)
        score = format_score(summary.path_score_metric, step.score)
        rows.append([str(step.attributes), dropped, format_number(step.cost), score])
    header = ["Left", "Just dropped", "Cost", "Inner score"]
    (definition,) = common.explain_metrics([summary.path_score_metric])
    legend = f"Inner scores helped to choose, so do not quote them as accuracy. {definition}"
    return TextTable(header, rows, (1,), "Every step", collapsed=True, legend=legend)


def _list_method_figures(summary: SelectSummary) -> Iterator[Figure]:
    height = compute_plot_height([record.name for record in summary.attributes[:MAX_PLOTTED_ROWS]])
    caption = "The method's own score of each attribute. Kept ones are blue, and lines show the "
    caption += "spread over networks."
    if not summary.classes:
        caption += " ▲ raises the estimate and ▼ lowers it."
    elif len(summary.classes) <= 2:  # With more classes, a marker could not say which one it means.
        label = summary.rare_class or summary.classes[1]
        caption += f" ▲ raises the chance that {summary.target} is {label}, and ▼ lowers it."
    yield Figure("plot_importance", caption, height=height)
    yield Figure("plot_frequency", "How often the folds chose each attribute.", height=height)
    if summary.path and summary.has_costs:
        (definition,) = common.explain_metrics([summary.path_score_metric])
        caption = "The scores that helped to choose. The line joins the subsets that no cheaper "
        yield Figure("plot_cost_front", f"{caption}one beats. {definition}")
    if summary.network is not None:
        caption = (
            "One of the model's networks. Wider lines are larger weights: blue positive, orange "
            "negative, and grey for labels, which have no sign. A square passes its input on "
            "unchanged."
        )
        yield Figure("plot_network", caption, height=max(3.0, 0.36 * len(summary.network.inputs)))
