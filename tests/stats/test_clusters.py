"""`find_clusters` against SciPy's average linkage."""

import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage

from attrsel.data.dataset import Dataset
from attrsel.stats import association


@pytest.mark.parametrize("seed", range(4))
def test_clusters_match_scipy(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 12)) + rng.normal(0, 0.4, (200, 12))
    data = Dataset(values, np.zeros(12, int), values[:, 0])
    partial = association._compute_partial_correlations(data)
    distances = 1 - np.maximum(association.compute_correlations(data), partial)
    nodes = [(index,) for index in range(12)]
    for first, second, distance, _ in linkage(distances[np.triu_indices(12, 1)], "average"):
        if 1 - distance >= association.MIN_CLUSTER_CORRELATION:
            nodes.append(tuple(sorted(nodes[int(first)] + nodes[int(second)])))
    actual = [cluster.members for cluster in association.find_clusters(data, np.arange(12))]
    assert actual and actual == nodes[12:]
