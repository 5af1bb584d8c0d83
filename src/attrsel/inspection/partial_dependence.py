"""Partial dependence: the mean prediction as one attribute varies and the others stay fixed."""

import numpy as np

from attrsel.data.dataset import Dataset, slice_evenly
from attrsel.data.encoding import sort_by_frequency
from attrsel.model.model import Model
from attrsel.results.selection_records import Effect

# The most that a report can show legibly.
MAX_EFFECTS = 12
MAX_LEVELS = 12
MAX_CURVES = 6
GRID_QUANTILES = np.linspace(0.025, 0.975, 15)  # The extremes have too few rows near them.
MAX_PREDICTED_ROWS = 400
MAX_ROWS = 32  # to average over: evenly spaced among those predictions, which fixes a curve's level
# A curve has a direction if its net change exceeds this fraction of its total variation.
MIN_NET_CHANGE = 0.6


def compute_partial_dependence(
    model: Model, data: Dataset, order: np.ndarray, rare_class: int | None
) -> list[Effect]:
    """Compute curves for the first attributes in `order`. `data` has only the model's columns."""
    rows = _choose_representative_rows(model, data)
    classes = model.target.levels
    if len(classes) > 2:
        outputs = sorted(np.argsort(-np.bincount(data.labels), kind="stable")[:MAX_CURVES].tolist())
    else:
        outputs = [1 if rare_class is None else rare_class] if len(classes) == 2 else [0]
    output_names = classes or [model.target.name]

    effects = []
    for index in order[:MAX_EFFECTS]:
        attribute, levels = model.attributes[index], model.attributes[index].levels
        grid = _build_grid(data.values[:, index], has_levels=bool(levels))
        if len(grid) < 2:
            continue
        grid_rows = np.tile(rows, (len(grid), 1))
        grid_rows[:, index] = np.repeat(grid, len(rows))
        means = model.predict_values(grid_rows).reshape(len(grid), len(rows), -1).mean(axis=1)
        curves = {output_names[output]: means[:, output] for output in outputs}

        most_raised = max(curves, key=lambda name: curves[name][-1] - curves[name][0])
        direction = None if attribute.kind == "nominal" else _find_direction(curves[most_raised])
        effect = Effect(
            name=attribute.name,
            kind=attribute.kind,
            at=[levels[int(value)] if levels else value for value in grid.tolist()],
            curves={name: curve.tolist() for name, curve in curves.items()},
            direction=direction,
            direction_of=most_raised if classes and direction not in (None, "mixed") else None,
        )
        effects.append(effect)
    return effects


def _choose_representative_rows(model: Model, data: Dataset) -> np.ndarray:
    """Return up to `MAX_ROWS` rows of values, at evenly spaced quantiles of their predictions."""
    rows = data.values[slice_evenly(data.n_rows, MAX_PREDICTED_ROWS)]
    keys = model.predict_values(rows)
    if data.is_classification:  # by class, and then by its probability
        keys = keys.argmax(axis=1) + keys.max(axis=1)
    count = min(len(rows), MAX_ROWS)
    ranks = ((np.arange(count) + 0.5) * len(rows) / count).astype(np.intp)
    return np.asarray(rows[np.argsort(keys, kind="stable")[ranks]])


def _build_grid(column: np.ndarray, has_levels: bool) -> np.ndarray:
    observed = column[~np.isnan(column)]
    if has_levels or not len(observed):
        return np.sort(sort_by_frequency(observed)[:MAX_LEVELS])
    return np.unique(np.quantile(observed, GRID_QUANTILES, method="nearest"))


def _find_direction(curve: np.ndarray) -> str:
    net_change = curve[-1] - curve[0]
    if abs(net_change) <= MIN_NET_CHANGE * np.abs(np.diff(curve)).sum():
        return "mixed"
    return "raises" if net_change > 0 else "lowers"
