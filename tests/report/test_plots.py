"""Axis labels, captions, and plots of released results."""

import json
from pathlib import Path

import pytest
from matplotlib.figure import Figure

import attrsel
from attrsel.report.plots import ticks

RELEASED_DIRECTORY = Path(__file__).parents[1] / "public_surface"


@pytest.mark.parametrize(
    ("values", "currency", "expected"),
    [
        ([2008, 2012, 2016], "", "2010"),
        ([2008.0, 2012.0, 2016.0], "$", "$2,010"),
        ([4e5, 1e6, 1.6e6], "€", "€1M"),
        ([5, 100, 4000], "", "1,000"),
        ([0, 30, 200, 5e6], "", "0"),
        ([1e-5, 2e-5, 3e-5], "", "0.00002"),
    ],
)
def test_ticks_as_people_write_them(values, currency, expected):
    ax = Figure().add_subplot()
    ax.plot(values, values)
    ticks.set_value_ticks(ax, "x", values, currency)
    ax.figure.draw_without_rendering()
    assert expected in [label.get_text() for label in ax.get_xticklabels()]
    assert (ax.get_xscale() != "linear") == (max(values) > 100 * sorted(values)[0])


@pytest.mark.parametrize(
    ("task", "label", "scale"),
    [
        ("regression", "Rise in the average error of effort", 1),
        ("classification", "Fall in accuracy, points", 100),
    ],
)
def test_released_result_plotted_in_its_own_unit(task, label, scale):
    released = json.loads((RELEASED_DIRECTORY / f"result-cc26b72-{task}.json").read_text("utf-8"))
    ax = attrsel.plot_worth(released, Figure().add_subplot())
    assert " ".join(ax.get_xlabel().split()) == label
    expected = scale * max(attribute["loss_if_dropped"] for attribute in released["attributes"])
    assert expected == pytest.approx(ax.collections[-1].get_offsets()[:, 0].max())
    names = ["path", "importance", "frequency", "baselines", "effect", "network"]
    for name in *names, "predictions" if task == "regression" else "confusion":
        assert getattr(attrsel, f"plot_{name}")(released, Figure().add_subplot()).has_data()
