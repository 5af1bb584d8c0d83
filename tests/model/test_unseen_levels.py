import pytest
from generated import make_projects

import attrsel


def test_predict_warns_on_unseen_level():
    model = attrsel.select(make_projects(), folds=2).model
    with pytest.warns(UserWarning, match="'language'.*'Rust'"):
        assert model.predict(make_projects(1).assign(language="Rust"))[0] > 0
