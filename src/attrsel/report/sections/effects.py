"""The section of a `select` report that gives each attribute's partial dependence in words."""

from collections.abc import Iterator

import numpy as np

from attrsel.report.document import Figure, Section
from attrsel.report.formatting import (
    add_currency,
    format_number,
    format_rough_percent,
    is_year_range,
    to_sentence_case,
)
from attrsel.results.selection_records import Effect, SelectSummary

EFFECT_DIGITS = 3  # significant; more would suggest a precision that the model lacks


def build_effect_sections(summary: SelectSummary) -> Iterator[Section]:
    figures = []
    for effect in summary.effects:
        height = 2.2
        if len(effect.curves) > 1:
            height += 0.9  # for the legend
        if effect.has_levels:
            height += 0.27 * max(len(effect.at) - 5, 0)  # The base height fits five levels.
        caption = describe_effect(summary, effect)
        arguments = {"attribute": effect.name}
        figures.append(
            Figure("plot_effect", caption, arguments, height, small=True, is_stated=True)
        )
    if not figures:
        return
    text = (
        "The average prediction as one kept attribute changes and the others stay as they are. "
        "This describes the model, and is no proof of cause."
    )
    if len(figures) < len(summary.selected):
        text += f" The {len(figures)} most important are shown."
    yield Section("What each attribute does", [text], figures=figures)


def describe_effect(summary: SelectSummary, effect: Effect) -> str:
    """Give the ends of a monotonic curve, and the extremes of any other."""
    output = effect.direction_of or max(effect.curves, key=lambda key: np.ptp(effect.curves[key]))
    curve = effect.curves[output]
    points = _format_points(effect, summary.currencies.get(effect.name, ""))
    if summary.classes:
        subject = f"the chance that {summary.target} is {output}"
        values = [format_rough_percent(value) for value in curve]
    else:
        subject = f"the estimate of {summary.target}"
        currency = summary.currencies.get(summary.target, "")
        rounded = [float(f"{value:.{EFFECT_DIGITS}g}") for value in curve]
        values = [add_currency(format_number(value), currency) for value in rounded]

    lowest, highest = int(np.argmin(curve)), int(np.argmax(curve))
    if values[lowest] == values[highest]:
        return f"{to_sentence_case(subject)} stays near {values[0]} whatever {effect.name} is."
    if effect.direction in ("raises", "lowers"):
        verb = "rises" if effect.direction == "raises" else "falls"
        opening = f"As {effect.name} goes from {points[0]} to {points[-1]}"
        return f"{opening}, {subject} {verb} from {values[0]} to {values[-1]}."
    return (
        f"{to_sentence_case(subject)} is highest ({values[highest]}) where {effect.name} is "
        f"{points[highest]}, and lowest ({values[lowest]}) where it is {points[lowest]}."
    )


def _format_points(effect: Effect, currency: str) -> list[str]:
    if effect.has_levels:
        return list(map(str, effect.at))
    values = np.array(effect.at, float)
    if effect.kind == "date":
        return list(values.astype("datetime64[D]").astype(str))
    if is_year_range(values[0], values[-1]) and not currency:
        return [f"{value:g}" for value in values]
    return [add_currency(format_number(value), currency) for value in values]
