"""Fill an empty kernel cache on two cores. Numba compiles one function at a time in a process."""

import gc
import os
import subprocess
import sys

import numpy as np

from attrsel.data.dataset import Dataset
from attrsel.learners.base import RunContext
from attrsel.learners.formula import FormulaLearner
from attrsel.learners.mlp.adam import AdamConfig, train_with_adam
from attrsel.learners.mlp.kernel import build_kernel_config, train_span
from attrsel.learners.mlp.networks import Architecture
from attrsel.learners.trees.learner import ForestLearner
from attrsel.selectors.auto import compute_importance_prior
from attrsel.utils.jit import has_empty_cache
from attrsel.utils.parallel import resolve_n_jobs


def compile_in_parallel(n_jobs: int | None) -> None:
    """Let another process compile the networks' kernels, which take as long as all the others."""
    if resolve_n_jobs(n_jobs) == 1 or not has_empty_cache(train_span):
        return
    command = [sys.executable, "-P", "-m", __name__]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    # If that process fails, this one compiles its kernels on first use.
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL):
        data = _generate_dataset()
        ForestLearner().fit(data, RunContext())
        compute_importance_prior(data, RunContext())


def _generate_dataset() -> Dataset:
    values = np.random.default_rng(0).random((20, 2))
    return Dataset(values, np.zeros(2, np.intp), values.prod(axis=1))


def _compile_networks() -> None:
    # Adam needs no encoded folds, so it goes first, while the parent compiles their kernels.
    architecture = Architecture(1, 1, 0, (1,))
    weights = np.zeros(architecture.weight_shape, np.float32)
    rows = np.ones((1, 1), np.float32), np.ones(1, np.float32), np.ones(1, np.float32)
    config = build_kernel_config(architecture, False, 0.0)
    train_with_adam(
        config, weights, rows, AdamConfig(1, 1, 0.0, 0.0, 0.0), np.random.default_rng(0)
    )
    FormulaLearner().fit(_generate_dataset(), RunContext())


if __name__ == "__main__":
    gc.disable()  # Collecting would slow this short process.
    _compile_networks()
    os._exit(0)  # Freeing the compiler's objects would keep the parent waiting.
