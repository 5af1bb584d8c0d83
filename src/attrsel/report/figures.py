"""Draw a document's figures with Matplotlib, as SVG text or as image files."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.layout_engine import TightLayoutEngine

from attrsel.report.document import Document, Figure
from attrsel.report.plots import attributes, comparison, model, style
from attrsel.results.base import Record
from attrsel.results.output_directory import FileWriter
from attrsel.utils.exceptions import get_choice

SVG_DPI = 72
MAX_STEM_LENGTH = 60  # A file name may have 255 bytes, and a character up to four.
SAVEFIG_OPTIONS: dict[str, dict[str, Any]] = {
    "svg": {"metadata": dict.fromkeys(("Creator", "Date", "Format", "Type"))},
    "pdf": {"metadata": {"CreationDate": None}},
    "png": {"dpi": 250},
}
_PLOT_NAMESPACE = vars(attributes) | vars(comparison) | vars(model)  # resolves `Figure.plot`


def get_plot_writers(document: Document, summary: Record, format: str) -> dict[str, FileWriter]:
    """Map the file name of each figure to a function that writes it."""
    options = get_choice(SAVEFIG_OPTIONS, format, "plot format")

    def write_figure(figure: Figure, path: Path) -> None:
        with _draw_figure(summary, figure) as canvas:
            style.add_caption(canvas, figure.caption)
            TightLayoutEngine().execute(canvas)
            canvas.savefig(path, **options)

    writers: dict[str, FileWriter] = {}
    for number, figure in enumerate(document.figures, 1):
        # The arguments are user-supplied names, which may be invalid in a file name.
        words = [figure.plot.removeprefix("plot_").replace("_", "-")]
        words += [value for value in figure.arguments.values() if isinstance(value, str)]
        stem = re.sub(r"[^\w.]+", "-", "-".join(words))[:MAX_STEM_LENGTH].strip("-.")
        writers[f"{number:02}-{stem}.{format}"] = partial(write_figure, figure)
    return writers


def render_svg(summary: Record, figure: Figure) -> str:
    buffer = io.StringIO()
    with _draw_figure(summary, figure) as canvas, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        canvas.set_dpi(SVG_DPI)
        # With a layout engine of its own, the figure would be drawn twice.
        TightLayoutEngine().execute(FigureCanvasSVG(canvas).figure)
        canvas.savefig(buffer, format="svg", **SAVEFIG_OPTIONS["svg"])
    svg = buffer.getvalue()
    return svg[svg.index("<svg") :]


@contextmanager
def _draw_figure(summary: Record, figure: Figure) -> Iterator[Any]:
    # SVG text stays text, so that the reader's fonts can draw any script.
    params = {"svg.fonttype": "none", "svg.hashsalt": repr(figure), "pdf.fonttype": 42}
    with style.use_default_style(params):
        ax = style.create_axes(figure.width, figure.height)
        _PLOT_NAMESPACE[figure.plot](summary, ax=ax, **figure.arguments)
        yield ax.figure
