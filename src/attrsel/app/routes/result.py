"""A study's progress, and the Result screen: its report, and a choice of other subsets."""

from typing import NamedTuple

from markupsafe import Markup
from starlette.responses import JSONResponse, Response

from attrsel.app.charts import Axis, Point, locate_points
from attrsel.app.context import Context
from attrsel.app.pages import TEMPLATES, render_page
from attrsel.app.workspace import NotFoundError
from attrsel.report.document import Figure
from attrsel.report.formatting import MAX_LINEAR_COUNT, format_count
from attrsel.report.primary_score import PrimaryScore, list_subset_scores
from attrsel.results.selection_records import SelectSummary

# Matplotlib styles each element inline.
FIGURE_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"
PIXELS_PER_INCH = 96
CURVE_X_PIXELS = (82, 384)
CURVE_Y_PIXELS = (190, 26)
MIN_LABEL_PIXELS = 24


class SizeChoice(NamedTuple):
    size: int
    point: Point
    indices: list[int]  # into the summary's attributes
    description: str
    is_selected: bool


class Curve(NamedTuple):
    title: str
    choices: list[SizeChoice]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def show_study(context: Context) -> Response:
    if job := context.app.jobs.get_job(context.study_name or ""):
        context.suggestions |= job.record.suggestions
        return render_page(context, "progress.html", job=job)
    study = context.study
    indices = {id(figure): index for index, figure in enumerate(study.document.figures)}

    def render_figure(figure: Figure) -> Markup:
        if figure.plot == "plot_path" and context.has_table:
            curve = _build_curve(context.selection)
            return Markup(TEMPLATES.get_template("curve.html").render(context=context, curve=curve))
        url = context.build_study_url("figures", indices[id(figure)])
        size = (round(PIXELS_PER_INCH * inches) for inches in (figure.width, figure.height))
        image = Markup('<img src="{}" alt="Plot. {}" width="{}" height="{}" loading="lazy">')
        return image.format(url, figure.caption, *size)

    return render_page(context, "result.html", study=study, render_figure=render_figure)


def cancel_study(context: Context) -> Response:
    context.app.jobs.cancel(context.study_name or "")
    return JSONResponse({})


def send_figure(context: Context) -> Response:
    from attrsel.report.figures import render_svg

    study, index = context.study, context.request.path_params["index"]
    if index >= len(study.document.figures):
        raise NotFoundError(f"The report has no figure {index}.")
    svg = render_svg(study.summary, study.document.figures[index])
    return Response(svg, 200, {"Content-Security-Policy": FIGURE_POLICY}, "image/svg+xml")


def _build_curve(summary: SelectSummary) -> Curve:
    score, entries = PrimaryScore.from_summary(summary), list_subset_scores(summary)
    lower, values, upper = score.compute_band(entries)
    sizes = [entry.size for entry in entries]
    x_axis = Axis.from_values(sizes, CURVE_X_PIXELS, 1 if max(sizes) > MAX_LINEAR_COUNT else None)
    y_axis = Axis.from_values(lower + upper, CURVE_Y_PIXELS)
    points = locate_points(x_axis, y_axis, sizes, [values, lower, upper])
    indices = {attribute.name: index for index, attribute in enumerate(summary.attributes)}

    choices = []
    x_ticks: list[tuple[float, str]] = []
    for entry, value, point in zip(entries, values, points, strict=True):
        names = summary.list_ranked_names(entry.size if entry.gain else None)
        change = "kept"
        if entry.gain:
            change = f"against kept{score.change_suffix}: {score.format_change(entry.gain)}"
        description = (
            f"{format_count(entry.size, 'attribute')}. "
            f"{score.title} {score.format_value(value)}; {change}."
        )
        members = [indices[name] for name in names]
        choices.append(SizeChoice(entry.size, point, members, description, entry.gain is None))
        if not x_ticks or point.x - x_ticks[-1][0] >= MIN_LABEL_PIXELS:
            x_ticks.append((point.x, f"{entry.size:,}"))
    return Curve(score.title, choices, x_ticks, y_axis.list_ticks(score.format_value))
