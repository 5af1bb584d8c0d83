"""An independent random stream for each use, so that no result depends on call order."""

from enum import IntEnum

import numpy as np


class RandomStream(IntEnum):
    """Each value is part of its stream's seed, so changing one changes results."""

    SPLITS = 1
    ROW_SAMPLE = 2
    NETWORK_WEIGHTS = 3
    PATH_WEIGHTS = 4
    WRAPPER_WEIGHTS = 5
    RELU_NETWORKS = 6
    SHADOWS = 7
    GENETIC = 8
    TREES = 9
    PAPER_2010 = 2010


def create_rng(seed: int, stream: RandomStream, *keys: int) -> np.random.Generator:
    return np.random.default_rng([seed, int(stream), *keys])
