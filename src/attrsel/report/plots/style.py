"""The style, the axis helpers and the decorator that all plot functions share."""

import inspect
import textwrap
import threading
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import matplotlib
import msgspec
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from attrsel.metrics.scores import get_metric_info
from attrsel.report.formatting import (
    LABEL_WIDTH,
    MAX_LABEL_LINES,
    format_metric_name,
)
from attrsel.report.plots.ticks import set_number_ticks
from attrsel.report.text import escape_controls
from attrsel.results.base import Record, Result
from attrsel.results.comparison import CompareResult, CompareSummary
from attrsel.results.selection import SelectResult
from attrsel.results.selection_records import SelectSummary
from attrsel.stats.scoring import Difference
from attrsel.utils.exceptions import InputError

# Okabe and Ito's colours, which stay distinct for colour-blind readers.
BLUE = "#0072b2"
ORANGE = "#d55e00"
GREY = "#9aa5b1"
LIGHT_GREY = "#e8ecf0"
TEXT_COLOR = "#1c2530"
SERIES_COLORS = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
FONT_SIZE = 8.5
CAPTION_FONT_SIZE = 7.5
CAPTION_CHARACTERS_PER_INCH = 16
CAPTION_LINE_HEIGHT = 0.125  # inches
MAX_CAPTION_LINES = 10
WIDE_CHARACTER_EXTRA = 0.7  # An East Asian character is this much wider than a Latin one.
MAX_LABELLED_COLUMNS = 12  # of a heatmap; narrower cells have no room for text
DARK_SHADE = 0.65  # Above this shade, a heatmap cell needs white text.
_RC_LOCK = threading.RLock()
_BACKEND_KEYS = ("backend", "backend_fallback", "interactive")
_FALLBACK_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Nirmala UI",
    "Arial Unicode MS",
    "Hiragino Sans",
    "Noto Sans Devanagari",
    "Noto Sans Thai",
)
_PARAMETER_DOCS = {
    "result": """result : {result_class} or dict
    The result of `{study}`, or the contents of its `result.json`.""",
    "ax": """ax : matplotlib.axes.Axes, optional
    The axes to draw on. By default, those of a new pyplot figure.""",
    "data": """data : str, optional
    The name of one of the compared tables. By default, the first.""",
    "most": """most : int, default=20
    The maximum number of attributes to show.""",
    "attribute": """attribute : str, optional
    One of the twelve most important selected attributes. By default, the first.""",
}
_RETURNS_DOC = "Returns\n-------\nmatplotlib.axes.Axes\n    The axes that were drawn on."

Params = ParamSpec("Params")
Summary = TypeVar("Summary", bound=Record)
SelectLike = SelectResult | SelectSummary | Mapping[str, Any]
CompareLike = CompareResult | CompareSummary | Mapping[str, Any]


def with_plot_style(plot: Callable[Params, Axes]) -> Callable[Params, Axes]:
    """Run `plot` in attrsel's style, and add Parameters and Returns to its docstring."""

    @wraps(plot)
    def plot_in_style(*args: Params.args, **kwargs: Params.kwargs) -> Axes:
        with use_rc_params(get_rc_params()):
            return plot(*args, **kwargs)

    study = "select" if plot.__annotations__["result"] == SelectLike else "compare"
    parameters = "\n".join(_PARAMETER_DOCS[name] for name in inspect.signature(plot).parameters)
    parameters = parameters.format(result_class=f"{study.title()}Result", study=study)
    sections = f"Parameters\n----------\n{parameters}\n\n{_RETURNS_DOC}\n\nExamples\n"
    plot_in_style.__doc__ = inspect.cleandoc(plot.__doc__ or "").replace("Examples\n", sections)
    return plot_in_style


def get_summary(result: Any, summary_class: type[Summary]) -> Summary:
    """Convert a result, its summary, or the contents of its `result.json` to `summary_class`."""
    summary = result.summary if isinstance(result, Result) else result
    try:
        return msgspec.convert(summary, summary_class)
    except msgspec.ValidationError as error:
        raise InputError(f"This plot needs another kind of result ({error}).") from None


def ensure_axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(layout="constrained").add_subplot()


@cache
def get_rc_params() -> Any:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    families = ["DejaVu Sans", *(name for name in _FALLBACK_FONTS if name in installed)]
    return {
        "font.family": [*families, "sans-serif"],
        "font.sans-serif": ["Verdana", "DejaVu Sans"],
        "font.size": FONT_SIZE,
        "text.parse_math": False,
        "text.usetex": False,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titley": 1.0,  # Searching for a free position takes a tenth of the drawing time.
        "axes.edgecolor": GREY,
        "legend.frameon": False,
    }


@contextmanager
def use_rc_params(params: Any) -> Iterator[None]:
    """Apply `params` under a lock, since Matplotlib's rcParams are global to the process."""
    with _RC_LOCK, matplotlib.rc_context(params):
        yield


def use_default_style(params: dict[str, Any]) -> AbstractContextManager[None]:
    """Apply `params` over Matplotlib's defaults, so that the caller's style has no effect."""
    defaults = matplotlib.rcParamsDefault
    style = {key: defaults[key] for key in defaults if key not in _BACKEND_KEYS}
    return use_rc_params(style | params)


def create_axes(width: float, height: float) -> Axes:
    with use_rc_params(get_rc_params()):
        ax = Figure(figsize=(width, height)).add_subplot()
        ax.tick_params(labelsize=FONT_SIZE, color=GREY)
        return ax


def wrap_label(text: str, width: int = LABEL_WIDTH, max_lines: int = MAX_LABEL_LINES) -> str:
    """Escape `text`, and wrap it to `max_lines` lines as wide as `width` Latin characters."""
    text = escape_controls(text)
    n_wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    width = round(width / (1 + WIDE_CHARACTER_EXTRA * n_wide / max(len(text), 1)))
    lines = textwrap.wrap(text, width) or [""]
    if len(lines) > max_lines:  # Breaking anywhere fits more than breaking between words.
        lines = [text[start : start + width] for start in range(0, len(text), width)]
    shown = "\n".join(lines[:max_lines])
    return shown + "…" if len(lines) > max_lines else shown


def set_title(ax: Axes, title: str) -> None:
    ax.set_title(wrap_label(title, width=24), size=FONT_SIZE, weight="bold")


def add_caption(figure: Any, caption: str) -> None:
    """Enlarge `figure`, and write `caption` at its foot."""
    width, height = figure.get_size_inches()
    text = wrap_label(caption, round(CAPTION_CHARACTERS_PER_INCH * width), MAX_CAPTION_LINES)
    figure.set_figheight(height + CAPTION_LINE_HEIGHT * (text.count("\n") + 2))
    with use_rc_params(get_rc_params()):
        figure.supxlabel(text, x=0.02, y=0.02, ha="left", size=CAPTION_FONT_SIZE)


def set_tick_labels(axis: Any, labels: Sequence[str], **properties: Any) -> None:
    family = get_rc_params()["font.family"]
    axis.set_ticks(range(len(labels)), labels, parse_math=False, family=family, **properties)
    axis.set_tick_params(length=0)


def set_row_labels(
    ax: Axes, names: Sequence[str], width: int = LABEL_WIDTH, max_lines: int = MAX_LABEL_LINES
) -> None:
    """Label the y axis from the top down."""
    set_tick_labels(ax.yaxis, [wrap_label(name, width, max_lines) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)


def set_axis_label(axis: Any, text: str, width: int = 36) -> None:
    family = get_rc_params()["font.family"]
    axis.set_label_text(wrap_label(text, width), parse_math=False, family=family)


def draw_intervals(
    ax: Axes, scale: float, intervals: Any, is_significant: Sequence[bool], colors: Sequence[str]
) -> None:
    """Draw (n_rows, 3) means, lows and highs, times `scale`. Fill the significant markers."""
    rows = range(len(intervals))
    means, lows, highs = scale * np.array(intervals).T
    fills = [colors[row] if is_significant[row] else "white" for row in rows]
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=0)
    ax.hlines(rows, lows, highs, colors=colors)
    ax.scatter(means, rows, s=28, facecolors=fills, edgecolors=colors, zorder=3)
    set_number_ticks(ax.xaxis, n_ticks=5)


def get_point_scale(metric: str) -> int:
    """Return the factor that converts a difference in `metric` to the unit in which it is shown."""
    return 100 if get_metric_info(metric).is_fraction else 1


def draw_differences(ax: Axes, metric: str, differences: Sequence[Difference]) -> None:
    intervals = [[difference.mean, difference.low, difference.high] for difference in differences]
    is_significant = [difference.beyond_noise for difference in differences]
    if differences:
        draw_intervals(
            ax, get_point_scale(metric), intervals, is_significant, [BLUE] * len(differences)
        )
    unit = ", points" if get_metric_info(metric).is_fraction else ""
    ax.set_xlabel(f"Lead in {format_metric_name(metric)}{unit}")


def draw_heatmap(ax: Axes, shades: np.ndarray, labels: np.ndarray | None = None) -> None:
    """Draw (n_rows, n_columns) `shades` in [0, 1], with `labels` if the cells are wide enough."""
    n_rows, n_columns = shades.shape
    edges = np.arange(n_columns + 1) - 0.5, np.arange(n_rows + 1) - 0.5
    # vmax exceeds 1 because the colormap's darkest blue is nearly black.
    ax.pcolormesh(*edges, shades, cmap="Blues", vmin=0, vmax=1.15, edgecolors="w", linewidth=0.5)
    if labels is not None and n_columns <= MAX_LABELLED_COLUMNS:
        centered: dict[str, Any] = {"ha": "center", "va": "center", "in_layout": False}
        for (row, column), label in np.ndenumerate(labels):
            color = "white" if shades[row, column] > DARK_SHADE else TEXT_COLOR
            ax.text(column, row, label, color=color, size=7.5, **centered)
    ax.spines[:].set_visible(False)
