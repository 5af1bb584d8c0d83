import numpy as np
import pandas as pd
import pytest

import attrsel


def test_select_eliminates_in_batches_and_scores_at_chance():
    noise = np.random.default_rng(0).normal(size=(100, 2000))
    table = pd.DataFrame(noise).assign(y=list("ab") * 50)
    progress_calls = []
    result = attrsel.select(table, folds=3, progress=lambda *counts: progress_calls.append(counts))
    summary = result.to_dict()
    assert summary["scores"]["selected"]["accuracy"] == pytest.approx(0.5, abs=0.12)
    assert "Nothing here is shown to predict y" in repr(result)
    assert len(summary["path"]) < 50 and len(progress_calls) > 10
