"""Principal components of the correlation matrix, as in Weka."""

from dataclasses import dataclass

import numpy as np

from attrsel.data import encoding
from attrsel.data.dataset import Dataset, repeat_rows_by_weight
from attrsel.data.scaling import TINY, standardise
from attrsel.selectors.base import Selector
from attrsel.selectors.problem import SelectionProblem
from attrsel.selectors.selection import Selection
from attrsel.utils.exceptions import InputError, check_at_least

RATIO_TOLERANCE = 1e-12  # A smaller fraction of the variance is rounding error.
TIE_DECIMALS = 9  # Loadings that agree to this precision are tied.


@dataclass(frozen=True, kw_only=True)
class PrincipalComponents(Selector):
    variance: float = 0.95  # Keep the fewest components that explain this fraction,
    n_components: int | None = None  # or else this many.

    description = "Principal components, which still need every attribute"
    drops_attributes = False
    is_projection = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_at_least(1, self.n_components, "n_components")
        if not 0 < self.variance <= 1:
            raise InputError(f"variance must be above 0 and at most 1, not {self.variance}.")
        if self.n_components is not None and self.variance != PrincipalComponents.variance:
            raise InputError(
                "Set variance or n_components, not both; "
                f"got variance={self.variance} and n_components={self.n_components}."
            )

    def select(self, problem: SelectionProblem) -> Selection:
        projection, _, importance = self.fit_components(repeat_rows_by_weight(problem.data))
        return Selection(np.ones(len(importance), bool), importance, projection=projection)

    def fit_components(self, data: Dataset) -> tuple[encoding.Projection, np.ndarray, np.ndarray]:
        """Return the projection, and its explained variance ratio by component and by attribute."""
        fill_values = encoding.compute_fill_values(data)
        columns = encoding.encode_binary(
            encoding.fill_missing(data.values, fill_values), data.n_levels
        )
        scores, mean, std = standardise(columns, ddof=1)

        # With more columns than rows, the rows' Gram matrix is smaller and has the same spectrum.
        is_wide = scores.shape[1] > len(scores)
        eigenvalues, axes = np.linalg.eigh(scores @ scores.T if is_wide else scores.T @ scores)
        eigenvalues = np.maximum(eigenvalues[::-1], 0)  # largest first
        ratios = eigenvalues / (eigenvalues.sum() or 1.0)
        n_needed = np.count_nonzero(np.cumsum(ratios) < self.variance - RATIO_TOLERANCE) + 1
        matrix_rank = np.count_nonzero(ratios > RATIO_TOLERANCE)
        count = int(max(min(self.n_components or n_needed, matrix_rank), 1))
        axes = axes[:, ::-1][:, :count]
        if is_wide:
            axes = scores.T @ axes / np.sqrt(np.maximum(eigenvalues[:count], TINY))

        # The sign of an axis is arbitrary, so its largest loading is made positive.
        largest = np.abs(axes).round(TIE_DECIMALS).argmax(axis=0)
        axes = axes * np.sign(axes[largest, np.arange(count)])  # (n_columns, count)
        loadings = axes / np.where(std > 0, std, np.inf)[:, None]
        projection = encoding.Projection(data.n_levels, fill_values, mean, loadings)
        column_attributes = encoding.get_binarised_attributes(data.n_levels)
        return projection, ratios[:count], np.bincount(column_attributes, axes**2 @ ratios[:count])
