import numpy as np

from attrsel.model_selection.weka_folds import JavaRandom


def test_java_random_matches_documented_generator():
    assert JavaRandom(0).draw_doubles(2).tolist() == [0.730967787376657, 0.24053641567148587]
    state = 7 ^ 0x5DEECE66D
    bound = 2**30 + 1  # About half of the draws are rejected.
    expected = []
    while len(expected) < 50:
        state = (state * 0x5DEECE66D + 11) % 2**48
        expected += [state >> 17] * (state >> 17 < bound)
    assert JavaRandom(7).draw_integers(np.full(50, bound)).tolist() == expected
