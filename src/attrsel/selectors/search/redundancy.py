"""The redundancy discount of an elimination's importances."""

import numpy as np

from attrsel.data.dataset import Dataset
from attrsel.model_selection.splits import sample_rows
from attrsel.stats.association import Basis, choose_ridge_penalty, count_max_columns

# The discount takes cubic time in the columns, so it applies only within these limits.
MAX_CORRELATION_ATTRIBUTES = 60
MAX_CORRELATION_COLUMNS = 200  # A nominal attribute has about one column per level.
MAX_CORRELATION_ROWS = 2000


def can_measure_redundancy(data: Dataset, mask: np.ndarray) -> bool:
    n_columns = count_max_columns(data.n_levels[mask]).sum()
    return bool(mask.sum() <= MAX_CORRELATION_ATTRIBUTES and n_columns <= MAX_CORRELATION_COLUMNS)


class AttributeCorrelations:
    """The correlations among the attributes in any of the (n_paths, n_attributes) `masks`.

    A refit recovers the part of a dropped attribute that the others explain. So, as in optimal
    brain surgeon (Hassibi and Stork 1993), its importance is its sensitivity times the standard
    deviation of the unexplained part. Sensitivity alone is split among correlated attributes.
    """

    def __init__(self, data: Dataset, masks: np.ndarray) -> None:
        is_used = np.asarray(masks.any(axis=0))
        sample = sample_rows(data, MAX_CORRELATION_ROWS).select_attributes(is_used)
        columns, sample_attributes = Basis.from_values(sample.values, sample.n_levels)
        self._matrix = columns @ columns.T  # (n_columns, n_columns)
        self._column_attributes = np.flatnonzero(is_used)[sample_attributes]
        self._column_counts = np.bincount(self._column_attributes, minlength=data.n_attributes)
        self._n_rows = sample.n_rows

    def compute_unique_variance(self, ranks: np.ndarray, subset_size: int) -> np.ndarray:
        """Return the fraction of each attribute's variance that no better-ranked one explains.

        The best of several near duplicates is thus not discounted, so one step can drop the rest.
        `ranks` and the result are (n_paths, n_attributes).
        """
        column_ranks = ranks[:, self._column_attributes]
        n_columns = int((column_ranks < subset_size).sum(axis=1).max())
        order = np.argsort(column_ranks, kind="stable")[:, :n_columns]  # (n_paths, n_columns)
        ridge = choose_ridge_penalty(n_columns, self._n_rows)
        correlations = self._matrix[order[:, :, None], order[:, None, :]]
        # A Cholesky factor's squared diagonal is each column's variance given the earlier ones.
        factors = np.linalg.cholesky(correlations + ridge * np.eye(n_columns))
        variances = np.maximum(factors.diagonal(axis1=1, axis2=2) ** 2 - ridge, 0)
        sums = np.zeros(ranks.shape)
        np.add.at(sums, (np.arange(len(ranks))[:, None], self._column_attributes[order]), variances)
        return sums / np.maximum(self._column_counts, 1)
