"""Weka's folds as a scikit-learn splitter."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator

from attrsel.data.conversion import read_target
from attrsel.estimators.docstrings import substitute_docs
from attrsel.model_selection.weka_folds import WEKA_SEED, JavaRandom, make_weka_splits
from attrsel.utils.exceptions import InputError


@substitute_docs
class WekaKFold(BaseCrossValidator):
    """Weka's cross-validation folds, stratified if the task is classification.

    Parameters
    ----------
    n_splits : int, default=10
        The number of folds.
    random_state : int, default=1
        Weka's seed for the folds.
    {task}

    Examples
    --------
    >>> from attrsel import WekaKFold
    >>> [test.tolist() for _, test in WekaKFold(2).split(range(4), list("abab"))]
    [[3, 0], [1, 2]]
    """

    def __init__(
        self, n_splits: int = 10, *, random_state: int = WEKA_SEED, task: str | None = None
    ) -> None:
        self.n_splits = n_splits
        self.random_state = random_state
        self.task = task

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds.

        Parameters
        ----------
        X, y, groups : object, optional
            Not used; scikit-learn passes them.

        Returns
        -------
        int
            The parameter `n_splits`.
        """
        return self.n_splits

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Generate each fold's row indices.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Only its length is used.
        y : array-like of shape (n_samples,), optional
            The target, by which classes are stratified.
        groups : object, optional
            Not used; Weka's folds ignore groups.

        Yields
        ------
        train : ndarray
            The indices of the training rows, in the order in which Weka passes them to a learner.
        test : ndarray
            The indices of the test rows.
        """
        n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
        if not 2 <= self.n_splits <= n_rows:
            raise InputError(f"n_splits must be from 2 to n_samples={n_rows}; got {self.n_splits}.")
        labels = None
        if y is not None:
            target, values = read_target(pd.DataFrame(y), self.task)
            if target.levels:
                labels = np.nan_to_num(values, nan=-1)
        for split in make_weka_splits(n_rows, labels, self.n_splits, JavaRandom(self.random_state)):
            yield split.train, split.test
