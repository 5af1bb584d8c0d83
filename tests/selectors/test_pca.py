import numpy as np
import pytest

import attrsel


@pytest.mark.parametrize("shape", [(50, 6), (6, 50)])
def test_components_match_svd_of_standardized_table(shape):
    X = np.random.default_rng(0).normal(size=shape)
    U, singular_values, _ = np.linalg.svd((X - X.mean(0)) / X.std(0, ddof=1), full_matrices=False)
    actual = attrsel.PrincipalComponents(n_components=3).fit_transform(X)
    assert np.abs(actual) == pytest.approx(np.abs(U * singular_values)[:, :3])
