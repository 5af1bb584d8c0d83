from itertools import product

import numpy as np
import pandas as pd
import pytest
from generated import PLANTED, make_projects

import attrsel
from attrsel.data.dataset import Dataset
from attrsel.selectors.problem import SelectionProblem
from attrsel.selectors.search.subsets import SEARCHES, SubsetEvaluator, SubsetSearch


class LookupEvaluator(SubsetEvaluator):
    """The best single attribute is not in the best subset."""

    def score(self, subset):
        merits = {(0,): 5.0, (0, 1): 6.0, (0, 1, 2): 7.0, (1, 2): 8.0}
        return merits.get(tuple(np.flatnonzero(subset)), 0.0)


@pytest.mark.parametrize("search", SEARCHES)
def test_only_forward_greedy_search_ends_at_local_optimum(search):
    problem = SelectionProblem(Dataset(np.zeros((1, 4)), np.zeros(4, int), np.zeros(1)))
    selection = SubsetSearch(LookupEvaluator(), problem, 20, 20).run(search)
    assert selection.merit == (7 if search == "greedy" else 8)


def test_genetic_search_matches_exhaustive_search():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 8)) @ rng.normal(size=(8, 8))
    y = X[:, :3].sum(axis=1) + rng.normal(size=200)
    correlations = np.abs(np.corrcoef(X.T, y))

    def compute_merit(subset):
        indices = np.flatnonzero(subset)
        redundancy = correlations[np.ix_(indices, indices)].sum()
        return correlations[-1, indices].sum() / np.sqrt(redundancy or 1)

    expected = max(map(compute_merit, product([0, 1], repeat=8)))
    selector = attrsel.CFS("genetic", locally_predictive=False).fit(X, y)
    assert selector.merit_ == pytest.approx(expected, abs=1e-6)


def test_genetic_search_finds_parity():
    X = np.random.default_rng(0).integers(2, size=(2000, 12))
    y = X[:, [2, 6, 9]].sum(axis=1) % 2
    selector = attrsel.Consistency("genetic").fit(pd.DataFrame(X).astype("category"), y)
    assert selector.get_support(True).tolist() == [2, 6, 9]


def test_genetic_parameters_apply_only_to_genetic_search():
    result = attrsel.rank(make_projects(200), method="wrapper:search=genetic:n_generations=3")
    assert result.selected == PLANTED
    with pytest.raises(attrsel.InputError, match="need the search 'genetic'"):
        attrsel.rank(make_projects(), method="cfs:n_generations=3")
